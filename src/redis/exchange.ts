import { setTimeout as sleep } from 'node:timers/promises';
import type { Deadline, Deadlines } from '../core/deadlines.js';
import { messageOf, OutcomeUnknownError, RedisUnavailableError, ScriptFailedError } from '../core/errors.js';
import type { Connection } from './connection.js';
import { PackedCommand } from './packed-command.js';
import type { Command, Request } from './script.js';

const RETRY_PAUSE_MS = 15;

/** Errors that Redis or ioredis gives instead of running a script, and that may pass. */
const REFUSAL =
  /^(OOM|READONLY|LOADING|BUSY|MOVED|ASK|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|NOREPLICAS|MISCONF|NOAUTH|Stream isn't writeable|Cluster isn't ready)\b/;

/** What ioredis puts before the last error when it stops following a command around a Cluster. */
const GAVE_UP = /^Too many Cluster redirections\. Last error: \w+: /;

/** A key that remembers the last batch sent with it. One batch uses it at a time. */
export interface Receipt {
  readonly key: string;
  sequence: number;
}

interface Envelope {
  readonly command: Command;
  readonly request: Request;
  readonly entries: number;
  /** The lane's own key, which routes the script on a Cluster. */
  readonly anchor: string;
  readonly receipt?: Receipt;
}

/** Sends one batch until it is answered or its deadline passes. The header is read by `lua/lib/batch.lua`. */
export class Exchange {
  /** The deadline passed, which means an outage. */
  timedOut = false;

  private inFlight = false;
  private replyLost = false;
  private lastError?: unknown;

  constructor(
    private readonly connection: Connection,
    private readonly envelope: Envelope,
  ) {}

  run(deadlines: Deadlines): Promise<unknown[]> {
    return new Promise((resolve, reject) => {
      const deadline = deadlines.start(() => {
        this.timedOut = true;
        reject(this.failure());
      });
      const settle =
        <Value>(done: (value: Value) => void) =>
        (value: Value) => {
          deadlines.cancel(deadline);
          done(value);
        };
      this.attempt(deadline).then(settle(resolve), settle(reject));
    });
  }

  /** Why there is no answer yet. */
  get cause(): unknown {
    return this.connection.lastError ?? this.lastError ?? 'no answer in time';
  }

  private async attempt(deadline: Deadline): Promise<unknown[]> {
    let withSource = false;
    while (!this.timedOut && !this.connection.closed) {
      const master = this.connection.readyMaster(this.envelope.anchor);
      // An answer that missed the deadline would turn a plain refusal into an unknown outcome.
      const tooLate = this.lastError && !this.replyLost && deadline.ticksLeft === 1;
      if (master && !tooLate) {
        try {
          this.inFlight = true;
          const command = this.commandFor(withSource);
          await this.connection.send(command, master);
          return command.takeReply() as unknown[];
        } catch (error) {
          this.inFlight = false;
          if (!withSource && messageOf(error).startsWith('NOSCRIPT')) {
            withSource = true;
            continue;
          }
          this.prepareRetry(error as Error);
        }
      }
      await sleep(RETRY_PAUSE_MS);
    }
    throw this.failure();
  }

  private commandFor(withSource: boolean): PackedCommand {
    const { command, request, entries, anchor, receipt } = this.envelope;
    const keys = receipt ? [anchor, receipt.key] : [anchor];
    const delivery = !receipt ? 'free' : this.replyLost ? 'again' : 'first';
    const header = [this.connection.session, delivery, receipt?.sequence ?? 0, entries];
    const script = withSource ? command.script.source : command.script.sha;
    const parts = [[script, keys.length + request.keys.length], keys, request.keys, header, request.args];
    return new PackedCommand(withSource ? 'eval' : 'evalsha', [script, '1', anchor], parts);
  }

  private prepareRetry(error: Error): void {
    if (error.message.startsWith('NORECEIPT')) {
      throw new OutcomeUnknownError(
        'the reply was lost, and Redis no longer has its receipt',
        this.lastError,
      );
    }
    if (!REFUSAL.test(error.message.replace(GAVE_UP, ''))) {
      if (error.name === 'ReplyError') throw new ScriptFailedError(this.envelope.command.script.name, error);
      this.replyLost = true;
    }
    this.lastError = error;
    this.connection.rediscover();
  }

  private failure(): Error {
    const mayHaveRun = this.envelope.command.effect !== 'read' && (this.inFlight || this.replyLost);
    const reason = this.connection.closed ? 'the app has shut down' : messageOf(this.cause);
    return new (mayHaveRun ? OutcomeUnknownError : RedisUnavailableError)(reason, this.cause);
  }
}
