import { checkFields } from '../core/check-fields.js';
import { InvalidArgumentError } from '../core/errors.js';
import { idText } from '../core/id.js';
import { quote } from '../core/quote.js';
import type { Transactions } from '../core/transaction.js';
import type { Background } from './background.js';
import type { Issuer } from './modes/issuer.js';
import { SerialMalformedError } from './serial.errors.js';
import type { NextOptions, Serial } from './serial.js';

const OPTIONS = ['scope', 'tx'];
const MAX_COUNT = 100_000;
const MAX_SCOPE_BYTES = 128;
const MAX_NUMBER_LENGTH = 1024;

/** What a definition comes to, whichever its mode. */
export interface Mode<Parsed> {
  readonly issuer: Issuer;
  readonly scoped: boolean;
  parse(text: string): Parsed | null;
  /** Rejects if the definition could repeat an earlier one's numbers, as far as that shows before a call. */
  check(): Promise<void>;
}

/** Checks each call's arguments, and passes it to the mode. */
export class SerialHandle<Parsed> implements Serial<Parsed> {
  constructor(
    private readonly subject: string,
    readonly mode: Mode<Parsed>,
    private readonly background: Background,
    private readonly transactions: Transactions,
  ) {}

  // Not async, which would cost an ordered call three more turns of the microtask queue.
  next(options?: NextOptions): Promise<string> {
    try {
      const quick = this.mode.issuer.takeOne?.(this.scopeOf(options));
      if (quick !== undefined) return Promise.resolve(quick);
    } catch (error) {
      return Promise.reject(error as Error);
    }
    return this.nextMany(1, options).then(([number]) => number!);
  }

  async nextMany(count: number, options?: NextOptions): Promise<string[]> {
    if (!Number.isInteger(count) || count < 0 || count > MAX_COUNT) {
      throw new InvalidArgumentError(`count must be an integer from 0 to ${MAX_COUNT}; got ${quote(count)}`);
    }
    const scope = this.scopeOf(options);
    return count === 0 ? [] : this.background.track(this.mode.issuer.take(count, scope, options?.tx));
  }

  parse(text: string): Parsed {
    const parsed = this.tryParse(text);
    if (parsed === null) throw new SerialMalformedError(this.subject, text);
    return parsed;
  }

  tryParse(text: string): Parsed | null {
    return typeof text === 'string' && text.length <= MAX_NUMBER_LENGTH ? this.mode.parse(text) : null;
  }

  private scopeOf(options: NextOptions | undefined): string | undefined {
    if (options !== undefined) checkFields(options, 'The options', OPTIONS);
    if (options?.tx) this.transactions.require(options.tx);
    const scope = options?.scope;
    if (this.mode.scoped) return idText(scope!, 'scope', MAX_SCOPE_BYTES);
    if (scope === undefined) return undefined;
    throw new InvalidArgumentError(`${this.subject} takes no scope, because its numbers do not show {scope}`);
  }
}
