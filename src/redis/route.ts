import type { Deadlines } from '../core/deadlines.js';
import { isOutage, messageOf, RedisUnavailableError } from '../core/errors.js';
import { outsideCaller } from '../core/outside-caller.js';
import type { Connection } from './connection.js';
import { Exchange, type Receipt } from './exchange.js';
import { PROBE } from './lua/generated.js';
import type { Command, Request } from './script.js';
import { Turns } from './turns.js';

// Bounds the receipts in Redis, and keeps a huge burst from using up its own deadline in Redis's queue.
const MAX_IN_FLIGHT = 64;

interface RouteContext {
  readonly connection: Connection;
  readonly deadlines: Deadlines;
  /** Called with the cause when the route goes down, and with none when it is back. */
  readonly onChange: (cause?: unknown) => void;
}

/** The way to one lane of a Cluster, or to all lanes of one server. During an outage it fails calls at once. */
export class Route {
  outage?: RedisUnavailableError;
  readonly turns: Turns;

  private readonly idleReceipts: Receipt[] = [];
  private receiptsMade = 0;

  constructor(
    private readonly context: RouteContext,
    private readonly anchor: string,
    private readonly receiptPrefix: string,
  ) {
    this.turns = new Turns(MAX_IN_FLIGHT, context.deadlines.timeoutMs);
  }

  async send(command: Command, request: Request, entries: number): Promise<unknown[]> {
    if (this.outage) throw this.outage;
    const turn = this.turns.take();
    if (turn) await this.waitFor(turn);

    const receipt = command.effect === 'once' ? this.takeReceipt() : undefined;
    const { connection, deadlines } = this.context;
    const exchange = new Exchange(connection, { command, request, entries, anchor: this.anchor, receipt });
    try {
      const replies = await exchange.run(deadlines);
      // Only an answered batch gives its receipt back: any other may still arrive and write to it.
      if (receipt) this.idleReceipts.push(receipt);
      return replies;
    } catch (error) {
      if (exchange.timedOut) this.beginOutage(exchange.cause);
      throw error;
    } finally {
      this.turns.pass();
    }
  }

  private async waitFor(turn: Promise<void>): Promise<void> {
    await turn;
    if (!this.outage) return;
    this.turns.pass();
    throw this.outage;
  }

  private takeReceipt(): Receipt {
    const receipt = this.idleReceipts.pop() ?? {
      key: `${this.receiptPrefix}${this.receiptsMade++}`,
      sequence: 0,
    };
    receipt.sequence++;
    return receipt;
  }

  private beginOutage(cause: unknown): void {
    if (this.outage) return;
    this.outage = new RedisUnavailableError(messageOf(cause), cause);
    this.context.onChange(cause);
    void outsideCaller(() => this.awaitRecovery());
  }

  private async awaitRecovery(): Promise<void> {
    const { connection, deadlines, onChange } = this.context;
    const command: Command = { script: PROBE, effect: 'read' };
    // A moving slot still serves a script with one key, and ours have more.
    const request = { keys: [this.receiptPrefix], args: [] };
    const probe = { command, request, entries: 0, anchor: this.anchor };
    while (await new Exchange(connection, probe).run(deadlines).then(() => false, isOutage)) {
      if (connection.closed) return;
    }
    this.outage = undefined;
    onChange();
  }
}
