import { Inject, Injectable, Optional, type OnApplicationBootstrap } from '@nestjs/common';
import { Definitions, handleToken, requireStore } from '../core/definitions.js';
import { toMillis } from '../core/duration.js';
import { InvalidOptionsError, isOutage } from '../core/errors.js';
import { Lifecycle } from '../core/lifecycle.js';
import { checkOptions } from '../core/options.js';
import { Transactions } from '../core/transaction.js';
import { RedisLayer } from '../redis/redis-layer.js';
import { Background } from './background.js';
import { Calendar } from './format/calendar.js';
import { Format } from './format/format.js';
import { GaplessIssuer } from './modes/gapless.js';
import type { Issuer } from './modes/issuer.js';
import { OrderedIssuer } from './modes/ordered.js';
import { SegmentIssuer } from './modes/segment.js';
import { parseSnowflake } from './modes/snowflake-layout.js';
import { SnowflakeIssuer } from './modes/snowflake.js';
import { WorkerLease } from './modes/worker-lease.js';
import type { Definition } from './periods.js';
import { RedisSerialStore } from './redis-store.js';
import { SerialHandle, type Mode } from './serial-handle.js';
import { SerialConflictError } from './serial.errors.js';
import type { ParsedSerial, ParsedSnowflake, Serial } from './serial.js';
import {
  FormattedSchema,
  SnowflakeSchema,
  type FormattedSerialOptions,
  type SerialOptions,
  type SnowflakeOptions,
} from './serial.options.js';
import { SERIAL_STORE, type SerialStore } from './serial.store.js';
import { Series } from './series.js';
import { SharedRanges } from './shared-ranges.js';

/** The injection token of a serial that `RedisToolkitModule.forFeature` declared. */
export function getSerialToken(name: string): symbol {
  return handleToken('serial', name);
}

/** Injects a serial that `RedisToolkitModule.forFeature` declared. */
export function InjectSerial(name: string): PropertyDecorator & ParameterDecorator {
  return Inject(getSerialToken(name));
}

/** Defines serials: named sources of numbers that never repeat. */
@Injectable()
export class RedisSerials implements OnApplicationBootstrap {
  private readonly serials = new Definitions<SerialHandle<unknown>>('serial');
  private readonly redisStore: RedisSerialStore;

  constructor(
    @Inject(RedisLayer) private readonly redis: RedisLayer,
    @Inject(Transactions) private readonly transactions: Transactions,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
    @Optional() @Inject(SERIAL_STORE) private readonly store?: SerialStore,
  ) {
    this.redisStore = new RedisSerialStore(redis);
  }

  /** Makes a serial of snowflake ids. It does no I/O, and a name can be defined once. */
  define(name: string, options: SnowflakeOptions): Serial<ParsedSnowflake>;
  /** Makes a serial whose numbers follow a format. It does no I/O, and a name can be defined once. */
  define(name: string, options: FormattedSerialOptions): Serial;
  /** Makes a serial of any mode. It does no I/O, and a name can be defined once. */
  define(name: string, options: SerialOptions): Serial<ParsedSerial | ParsedSnowflake>;
  define(name: string, options: SerialOptions): Serial<unknown> {
    return this.serials.add(name, (subject) => {
      const background = new Background(subject);
      const mode: Mode<unknown> =
        (Object(options) as SerialOptions).mode === 'snowflake'
          ? this.snowflake(name, subject, checkOptions(SnowflakeSchema, options, subject), background)
          : this.formatted(name, subject, checkOptions(FormattedSchema, options, subject), background);
      // After Redis has drained, because its replies may send a call on to the store.
      this.lifecycle.onShutdown('release', async () => {
        await background.drain();
        await mode.issuer.release?.();
      });
      return new SerialHandle(subject, mode, background, this.transactions);
    });
  }

  /** A conflict stops a deployment before it takes traffic. Calls check again, so other failures can wait. */
  async onApplicationBootstrap(): Promise<void> {
    for (const { mode } of this.serials.all()) {
      await mode.check().catch((error: unknown) => {
        if (error instanceof SerialConflictError) throw error;
      });
    }
  }

  private formatted(
    name: string,
    subject: string,
    options: FormattedSchema,
    background: Background,
  ): Mode<ParsedSerial> {
    const format = new Format(subject, options);
    const calendar = new Calendar(format.units, options.timeZone);
    const { startAfter } = options;
    const definition: Definition = {
      name,
      subject,
      format,
      calendar,
      keepMs: calendar.keepMs,
      store: this.storeOf(subject, options),
      startAfter: typeof startAfter === 'number' ? () => startAfter : startAfter,
    };
    return {
      issuer: this.issuerOf(options.mode, definition, background),
      scoped: format.scoped,
      parse: (text) => format.parse(text),
      async check() {
        // Every date has the same shape, but each scope may have its own.
        const anyDate = { year: 2000, month: 1, day: 1, hour: 0 };
        if (!format.scoped) await new Series(definition, format.period(anyDate)).claimUpTo(1);
      },
    };
  }

  private issuerOf(mode: FormattedSchema['mode'], definition: Definition, background: Background): Issuer {
    if (mode === 'gapless') return new GaplessIssuer(definition, this.transactions);
    const now = (): Promise<number> =>
      this.redisStore.now().catch((error: unknown) => {
        if (isOutage(error)) return definition.store.now();
        throw error;
      });
    const segments = new SegmentIssuer(definition, now, background);
    if (mode === 'segment') return segments;
    return new OrderedIssuer(definition, new SharedRanges(this.redis, definition), segments, background);
  }

  private snowflake(
    name: string,
    subject: string,
    options: SnowflakeSchema,
    background: Background,
  ): Mode<ParsedSnowflake> {
    const epoch = new Date(options.epoch).getTime();
    const store = this.storeOf(subject, options);
    const definition = { name, subject, store, epoch, leaseMs: toMillis(options.lease) };
    const lease = new WorkerLease(definition);
    return {
      issuer: new SnowflakeIssuer(definition, lease, background),
      scoped: false,
      parse: (text) => parseSnowflake(text, epoch),
      check: () => lease.claimEpoch(),
    };
  }

  private storeOf(
    subject: string,
    { mode, durability, store }: FormattedSchema | SnowflakeSchema,
  ): SerialStore {
    if (durability === 'store') return requireStore(store ?? this.store, subject);
    if (!store && mode !== 'gapless') return this.redisStore;
    const other = store ? 'a store' : "mode: 'gapless', which counts in a SQL transaction";
    throw new InvalidOptionsError(`${subject}: durability: 'redis' cannot go with ${other}`);
  }
}
