import { types as is } from 'node:util';
import type { Type } from '@nestjs/common';
import { UncacheableValueError } from './cache.errors.js';
import type { CacheValueType } from './cache.options.js';
import { BUILT_INS, builtInOf, type BuiltIn } from './built-ins.js';

/*
 * The stored form of a value is one letter and JSON. After `j` the JSON is the value. After `t` some arrays are
 * marked by a first item that starts with `$`: `["$Date", 0]`, `["$class", "User", {…}]`, `["$array", […]]`.
 */
export const NULL_TEXT = 'jnull';

const MAX_DEPTH = 200;

type Fields = Record<string, unknown>;

interface KnownClass {
  readonly name: string;
  readonly prototype: object;
  readonly hasPrivateFields: boolean;
  readonly custom?: CacheValueType<unknown, unknown>;
}

/** An object as a hash stores it: its text up to the opening brace, and each field's part of the rest. */
export interface HashText {
  readonly head: string;
  readonly fields: [name: string, member: string][];
}

export function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null;
  // Not `=== Object.prototype`, because under jest objects come from two realms.
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

const memberOf = (name: string, packed: unknown): string =>
  `${JSON.stringify(name)}:${JSON.stringify(packed)}`;

const isMark = (item: unknown): item is string => typeof item === 'string' && item.startsWith('$');

/** Turns values into text and back, keeping their types. Misses go through it too, so they equal hits. */
export class Codec {
  private readonly byName = new Map<string, KnownClass>();
  private readonly byPrototype = new Map<object, KnownClass>();
  private readonly root?: KnownClass;
  private readonly path: (string | number)[] = [];
  private marked = false;

  constructor(
    private readonly subject: string,
    type?: Type,
    types: readonly (Type | CacheValueType)[] = [],
  ) {
    this.expect(types);
    this.root = type && this.learn(type.prototype as object);
  }

  /** Makes classes known before any value has shown them. */
  expect(types: readonly (Type | CacheValueType)[]): void {
    for (const listed of types) {
      if (typeof listed === 'function') this.learn(listed.prototype as object);
      else this.learn(listed.type.prototype as object, listed as CacheValueType<unknown, unknown>);
    }
  }

  encode(value: unknown): string {
    const json = JSON.stringify(this.packRoot(value));
    return (this.marked ? 't' : 'j') + json;
  }

  encodeHash(value: unknown): HashText {
    const isObject = typeof value === 'object' && !Array.isArray(value) && !builtInOf(value!);
    if (!isObject || '' in value! || this.hasCustomForm(value!)) {
      throw new UncacheableValueError(this.subject, 'a hash holds an object with named fields');
    }
    const packed = this.packRoot(value);
    const [, name, fields] = (Array.isArray(packed) ? packed : ['', '', packed]) as [string, string, Fields];
    return {
      head: `t["$class",${JSON.stringify(name)},{`,
      fields: Object.entries(fields).map(([field, item]) => [field, memberOf(field, item)]),
    };
  }

  encodeField(name: string, value: unknown): string {
    this.path.splice(0, Infinity, name);
    return memberOf(name, this.pack(value));
  }

  /** Throws on damaged text, and on a class that this process has not met. */
  decode(text: string): unknown {
    const parsed: unknown = JSON.parse(text.slice(1));
    if (text.startsWith('j')) return parsed;
    if (text.startsWith('t')) return this.unpack(parsed);
    throw new Error('the entry is of an unknown format');
  }

  /** Whether the class keeps its state somewhere other than its own fields. */
  hasCustomForm(value: object): boolean {
    return this.byPrototype.get(Object.getPrototypeOf(value) as object)?.custom !== undefined;
  }

  private packRoot(value: unknown): unknown {
    this.path.length = 0;
    this.marked = false;
    return this.pack(value, this.root);
  }

  /** `plainAs` is the class that a plain object here, or in an array here, becomes. */
  private pack(value: unknown, plainAs?: KnownClass): unknown {
    switch (typeof value) {
      case 'string':
      case 'boolean':
        return value;
      case 'number':
        if (Object.is(value, -0)) return this.mark('$number', '-0');
        return Number.isFinite(value) ? value : this.mark('$number', String(value));
      case 'bigint':
        return this.mark('$bigint', String(value));
      case 'undefined':
        return this.mark('$undefined');
      case 'object':
        return value && this.packObject(value, plainAs);
      default:
        return this.refuse(`is a ${typeof value}`);
    }
  }

  private packObject(value: object, plainAs?: KnownClass): unknown {
    if (this.path.length > MAX_DEPTH) this.refuse(`refers to itself, or is nested over ${MAX_DEPTH} deep`);
    if (Array.isArray(value)) {
      const items = Array.from(value, (item, index) => this.packAt(index, item, plainAs));
      return isMark(items[0]) ? this.mark('$array', items) : items;
    }
    if (isPlain(value)) {
      const fields = this.packFields(value);
      return plainAs && !plainAs.custom ? this.mark('$class', plainAs.name, fields) : fields;
    }
    const prototype = Object.getPrototypeOf(value) as object;
    const known = this.byPrototype.get(prototype);
    if (known?.custom)
      return this.mark('$custom', known.name, this.packAt(known.name, known.custom.encode(value)));
    const builtIn = builtInOf(value);
    if (builtIn) return this.mark(builtIn.mark, this.pack(builtIn.encode(value as never)));
    return this.mark('$class', this.nameOf(value, known ?? this.learn(prototype)), this.packFields(value));
  }

  private packFields(value: object): Fields {
    // The spread copies a field named `__proto__` as a field, which makes assigning to it safe.
    const fields: Fields = { ...value };
    for (const name of Object.keys(fields)) fields[name] = this.packAt(name, fields[name]);
    return fields;
  }

  private packAt(step: string | number, value: unknown, plainAs?: KnownClass): unknown {
    this.path.push(step);
    const packed = this.pack(value, plainAs);
    this.path.pop();
    return packed;
  }

  private mark(...items: unknown[]): unknown[] {
    this.marked = true;
    return items;
  }

  private nameOf(value: object, known: KnownClass): string {
    if (
      known.hasPrivateFields ||
      Symbol.toStringTag in value ||
      Error.isError(value) ||
      is.isBoxedPrimitive(value)
    ) {
      this.refuse(
        `is a ${known.name}, whose state is not in its own fields. ` +
          'Leave it out, or list it in `types` as { type, encode, decode }',
      );
    }
    return known.name;
  }

  private learn(prototype: object, custom?: KnownClass['custom']): KnownClass {
    const name = prototype.constructor.name || '(anonymous)';
    const earlier = this.byName.get(name);
    if (earlier && earlier.prototype !== prototype) {
      throw new UncacheableValueError(this.subject, `two different classes are named ${name}. Rename one.`);
    }
    const known = {
      name,
      prototype,
      custom: custom ?? earlier?.custom,
      hasPrivateFields: usesPrivateFields(prototype),
    };
    this.byName.set(name, known);
    this.byPrototype.set(prototype, known);
    return known;
  }

  private refuse(reason: string): never {
    throw new UncacheableValueError(
      this.subject,
      `${['value', ...this.path.slice(0, 8)].join('.')} ${reason}`,
    );
  }

  private unpack(packed: unknown): unknown {
    if (typeof packed !== 'object' || packed === null) return packed;
    if (!Array.isArray(packed)) return this.unpackFields(packed as Fields);
    const mark: unknown = packed[0];
    if (!isMark(mark)) return this.unpackItems(packed);
    const content: unknown = packed[1];
    switch (mark) {
      case '$class': {
        const fields = this.unpackFields(packed[2] as Fields);
        return content === '' ? fields : Object.setPrototypeOf(fields, this.classNamed(content).prototype);
      }
      case '$custom':
        return this.classNamed(content).custom!.decode(this.unpack(packed[2]));
      case '$array':
        return this.unpackItems(content as unknown[]);
      case '$number':
        return Number(content);
      case '$bigint':
        return BigInt(content as string);
      case '$undefined':
        return undefined;
      default:
        return (BUILT_INS.get(mark) as BuiltIn).decode(this.unpack(content) as never);
    }
  }

  private unpackFields(fields: Fields): Fields {
    for (const name in fields) {
      const value = fields[name];
      if (typeof value === 'object') fields[name] = this.unpack(value);
    }
    return fields;
  }

  private unpackItems(items: unknown[]): unknown[] {
    for (let index = 0; index < items.length; index++) {
      if (typeof items[index] === 'object') items[index] = this.unpack(items[index]);
    }
    return items;
  }

  private classNamed(name: unknown): KnownClass {
    const known = this.byName.get(name as string);
    if (!known) throw new Error(`this process has not yet loaded a value of class ${String(name)}`);
    return known;
  }
}

function usesPrivateFields(prototype: object | null): boolean {
  if (prototype === null) return false;
  return (
    String(prototype.constructor).includes('this.#') ||
    usesPrivateFields(Object.getPrototypeOf(prototype) as object | null)
  );
}
