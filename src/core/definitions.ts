import { InvalidOptionsError, UsageError } from './errors.js';
import { isPrintable } from './options.js';
import { quote } from './quote.js';

/** The most UTF-8 bytes in a handle's name. */
export const MAX_NAME_BYTES = 256;

/** Where a handle's data lives. With `'redis'` there is no store, so a Redis rollback rolls the data back. */
export type Durability = 'store' | 'redis';

/** The named handles of one feature. */
export class Definitions<Handle> {
  private readonly handles = new Map<string, Handle>();

  constructor(private readonly kind: string) {}

  /** `create` gets the words that its errors open with, such as `cache 'user'`. */
  add<Created extends Handle>(name: string, create: (subject: string) => Created): Created {
    const subject = `${this.kind} ${quote(name)}`;
    if (!isPrintable(name, 64)) {
      throw new InvalidOptionsError(`${subject}: a name must be text of 1 to 64 printable characters`);
    }
    if (this.handles.has(name)) {
      throw new UsageError(
        'ALREADY_DEFINED',
        `${subject} is defined twice. Define it once and share the handle.`,
      );
    }
    const handle = create(subject);
    this.handles.set(name, handle);
    return handle;
  }

  get(name: string): Handle | undefined {
    return this.handles.get(name);
  }

  all(): Handle[] {
    return [...this.handles.values()];
  }
}

const storesInUse = new WeakSet<object>();

/** The store of a definition that holds data. */
export function requireStore<Store extends object>(store: Store | undefined, subject: string): Store {
  if (store) {
    storesInUse.add(store);
    return store;
  }
  throw new UsageError(
    'STORE_REQUIRED',
    `${subject} holds data, so it needs a store. Import RedisToolkitTypeOrmModule.forRoot(), pass your own ` +
      `as \`store\`, or set durability: 'redis' to accept that a Redis rollback rolls the data back.`,
  );
}

/** Whether a definition keeps its data in this store. */
export function isInUse(store: object): boolean {
  return storesInUse.has(store);
}

/** The injection token of a named handle. */
export function handleToken(kind: string, name: string): symbol {
  return Symbol.for(`nestjs-redis-toolkit:${kind}:${name}`);
}
