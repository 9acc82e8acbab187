/** Reads an environment variable, which is required unless it has a fallback. */
export function setting(name: string, fallback?: string): string {
  const value = process.env[name] ?? fallback;
  if (value === undefined) throw new Error(`Set the environment variable ${name}`);
  return value;
}
