/** The pattern of everything that starts with a prefix, for SCAN and for an ACL rule. */
export function globOf(prefix: string): string {
  return `${prefix.replace(/[*?[\]\\]/g, '\\$&')}:*`;
}
