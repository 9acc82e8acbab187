import { Attachment } from '../../core/attachment.js';
import type { Transaction, TransactionOutcome, Tx } from '../../core/transaction.js';
import { StockConflictError } from '../inventory.errors.js';
import type { Entry, Posting } from '../ledger.js';
import { compareText } from './changes.js';
import { countedMoves, entriesOf, type Ending, type Hold } from './hold.js';

/** What an enlistment needs of its inventory. */
export interface Participant {
  readonly name: string;
  write(holds: Hold[], tx: Tx): Promise<void>;
  settle(holds: Hold[], ending: Ending): Promise<void>;
}

const enlisted = new Attachment<Transaction, Map<Participant, Enlistment>>();

/** One inventory's holds in one transaction. They reach the store just before COMMIT, so hot rows are locked briefly. */
export class Enlistment {
  private readonly holds = new Set<Hold>();
  private readonly unwritten = new Set<Hold>();
  private readonly entries = new Map<string, Entry[]>();
  private readonly returns = new Set<Hold>();
  private refused = false;

  private constructor(
    private readonly participant: Participant,
    private readonly transaction: Transaction,
    readonly tx: Tx,
  ) {}

  static of(participant: Participant, transaction: Transaction, tx: Tx): Enlistment {
    return enlisted
      .getOrInsertComputed(transaction, () => new Map<Participant, Enlistment>())
      .getOrInsertComputed(participant, () => new Enlistment(participant, transaction, tx));
  }

  /** The entry as this transaction has changed it, if it has. */
  entry(id: string): Entry | undefined {
    return this.entries.get(id)?.at(-1);
  }

  /** Lets a posting take the units that this transaction gives back, which are not on sale to others yet. */
  withCredit(posting: Posting): Posting {
    if (this.returns.size === 0 || posting.moves.every(({ stock }) => stock >= 0)) return posting;
    const returned = [...this.returns].flatMap(countedMoves).filter(({ stock }) => stock > 0);
    const moves = posting.moves.map((move) => {
      const credit: [number, number] = [0, 0];
      for (const { sku, stock, buyer } of returned) {
        if (sku === move.sku) credit[0] += stock;
        if (sku === move.sku && buyer === move.buyer) credit[1] += stock;
      }
      return { ...move, credit };
    });
    return { ...posting, moves, shape: undefined };
  }

  add(hold: Hold): void {
    this.holds.add(hold);
    this.unwritten.add(hold);
    if (hold.posting.moves.some(({ stock }) => stock > 0)) this.returns.add(hold);
    for (const { id, entry } of entriesOf(hold))
      this.entries.set(id, [...(this.entries.get(id) ?? []), entry]);
    // Each hold adds its own hooks, because a savepoint's are dropped with it. The first to run does the work of all.
    this.transaction.beforeCommit(() => this.writeAll());
    this.transaction.afterSavepointRollback(() => this.undo(hold));
    this.transaction.afterCompletion((outcome) => this.holds.has(hold) && this.end(outcome));
  }

  private async undo(hold: Hold): Promise<void> {
    for (const holds of [this.holds, this.unwritten, this.returns]) holds.delete(hold);
    for (const { id } of entriesOf(hold)) this.entries.get(id)!.pop();
    await this.participant.settle([hold], 'rolledBack');
  }

  /** Writes every inventory of the transaction, in the one order that all transactions use. */
  private async writeAll(): Promise<void> {
    const all = [...enlisted.get(this.transaction)!.values()];
    all.sort((a, b) => compareText(a.participant.name, b.participant.name));
    for (const enlistment of all) await enlistment.write();
  }

  private async write(): Promise<void> {
    const holds = [...this.unwritten];
    this.unwritten.clear();
    try {
      if (holds.length > 0) await this.participant.write(holds, this.tx);
    } catch (error) {
      this.refused = error instanceof StockConflictError;
      throw error;
    }
  }

  private async end(outcome: TransactionOutcome): Promise<void> {
    const holds = [...this.holds];
    this.holds.clear();
    // The COMMIT may still land, so its units stay held until the hold runs out and the store is asked.
    if (outcome !== 'unknown') await this.participant.settle(holds, this.refused ? 'refused' : outcome);
  }
}
