import { types as is } from 'node:util';

/** A built-in class that JSON loses. Its mark is part of the stored format. */
export interface BuiltIn<Instance = never, Stored = never> {
  readonly mark: string;
  matches(value: object): boolean;
  encode(value: Instance): unknown;
  decode(stored: Stored): unknown;
}

const toBase64 = ({ buffer, byteOffset, byteLength }: ArrayBufferView): string =>
  Buffer.from(buffer, byteOffset, byteLength).toString('base64');

// Copied out of Node's shared pool, so that no caller can reach another's bytes.
const fromBase64 = (text: string): ArrayBuffer => new Uint8Array(Buffer.from(text, 'base64')).buffer;

const TYPED_ARRAYS = [
  ...[Uint8Array, Uint8ClampedArray, Uint16Array, Uint32Array, BigUint64Array],
  ...[Int8Array, Int16Array, Int32Array, BigInt64Array, Float32Array, Float64Array],
] as (new (buffer: ArrayBuffer) => ArrayBufferView)[];

const ALL: BuiltIn[] = [
  {
    mark: '$Date',
    matches: is.isDate,
    encode: (date: Date) => date.getTime(),
    decode: (ms: number) => new Date(ms),
  },
  {
    mark: '$Buffer',
    matches: (value) => Buffer.isBuffer(value),
    encode: toBase64,
    decode: (text: string) => Buffer.from(fromBase64(text)),
  },
  {
    mark: '$Map',
    matches: is.isMap,
    encode: (map: Map<unknown, unknown>) => [...map],
    decode: (pairs: [unknown, unknown][]) => new Map(pairs),
  },
  {
    mark: '$Set',
    matches: is.isSet,
    encode: (set: Set<unknown>) => [...set],
    decode: (items: unknown[]) => new Set(items),
  },
  {
    mark: '$RegExp',
    matches: is.isRegExp,
    encode: ({ source, flags }: RegExp) => [source, flags],
    decode: ([source, flags]: [string, string]) => new RegExp(source, flags),
  },
  {
    mark: '$URL',
    matches: (value) => value instanceof URL,
    encode: String,
    decode: (href: string) => new URL(href),
  },
  ...TYPED_ARRAYS.map((View) => ({
    mark: `$${View.name}`,
    matches: (value: object) => is.isTypedArray(value) && value[Symbol.toStringTag] === View.name,
    encode: toBase64,
    decode: (text: string) => new View(fromBase64(text)),
  })),
];

export const BUILT_INS: ReadonlyMap<string, BuiltIn> = new Map(ALL.map((builtIn) => [builtIn.mark, builtIn]));

export function builtInOf(value: object): BuiltIn | undefined {
  return ALL.find((builtIn) => builtIn.matches(value));
}
