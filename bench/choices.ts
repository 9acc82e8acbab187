/** The names in an option's comma-separated value, if it was given. */
export function chosen<Name extends string>(
  option: string,
  value: string | undefined,
  known: Record<Name, unknown>,
): Name[] | undefined {
  const names = value?.split(',');
  if (!names || names.every((name) => Object.hasOwn(known, name))) return names as Name[] | undefined;
  throw new Error(`${option} takes ${Object.keys(known).join(', ')}; got ${value}`);
}

/** Those whose name holds one of the filters, or all when there is none. */
export function named<Item extends { name: string }>(items: Item[], filters: string[]): Item[] {
  return items.filter(({ name }) => filters.length === 0 || filters.some((text) => name.includes(text)));
}
