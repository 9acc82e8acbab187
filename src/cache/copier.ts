import { types as is } from 'node:util';
import { builtInOf } from './built-ins.js';
import { isPlain, type Codec } from './codec.js';

export type Copier = () => unknown;

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

/** Makes a function that gives a new deep copy of the encoded value, several times faster than decoding it. */
export function copierOf(text: string, codec: Codec): Copier {
  const value = codec.decode(text);
  return isObject(value) ? (plan(value, codec) ?? (() => codec.decode(text))) : () => value;
}

/** Undefined if the value holds something that only the codec can rebuild. */
function plan(source: object, codec: Codec): Copier | undefined {
  if (is.isDate(source)) {
    const time = source.getTime();
    return () => new Date(time);
  }
  const shallow = shallowCopier(source, codec);
  if (!shallow) return undefined;

  const names: (string | number)[] = [];
  const copiers: Copier[] = [];
  for (const [name, item] of Array.isArray(source) ? source.entries() : Object.entries(source)) {
    if (!isObject(item)) continue;
    const copier = plan(item, codec);
    if (!copier) return undefined;
    names.push(name);
    copiers.push(copier);
  }

  if (names.length === 0) return shallow;
  return () => {
    const copy = shallow() as Record<string | number, unknown>;
    for (let at = 0; at < names.length; at++) copy[names[at]!] = copiers[at]!();
    return copy;
  };
}

function shallowCopier(source: object, codec: Codec): Copier | undefined {
  if (Array.isArray(source)) return (): unknown[] => source.slice();
  if (isPlain(source)) return () => ({ ...source });
  if (builtInOf(source) || codec.hasCustomForm(source)) return undefined;
  const prototype = Object.getPrototypeOf(source) as object;
  // Assigning is three times as fast as `setPrototypeOf`, but would run a setter of the same name.
  if (Object.keys(source).some((name) => name in prototype)) return undefined;
  return () => Object.assign(Object.create(prototype) as object, source);
}
