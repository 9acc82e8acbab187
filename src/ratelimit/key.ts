import { createHash } from 'node:crypto';
import { isIPv4, isIPv6 } from 'node:net';
import ipaddr from 'ipaddr.js';
import { idText, type Id } from '../core/id.js';

const LONGEST_PLAIN_KEY = 128;
const MAPPED = '::ffff:';

// How the IPv6 address of a client starts. Other text with seven colons, such as an EUI-64, is left alone.
const CLIENT_IPV6 = /^(?:[0:]+:ffff|[23f][\da-f]{3}):/i;

/** The text that a key is counted under. Clients choose keys, so any text works and none is long. */
export function keyText(key: Id): string {
  if (typeof key !== 'string' || key === '') return idText(key, 'A rate limit key');
  if (key.length > LONGEST_PLAIN_KEY || !key.isWellFormed()) {
    return `#${createHash('sha256').update(key, 'utf16le').digest('base64url')}`;
  }
  return CLIENT_IPV6.test(key) ? networkOf(key) : key;
}

/** An IPv6 client owns a whole /64, and an IPv4 client looks like IPv6 to a dual-stack server. */
function networkOf(text: string): string {
  if (text.startsWith(MAPPED) && isIPv4(text.slice(MAPPED.length))) return text.slice(MAPPED.length);
  if (!isIPv6(text)) return text;
  const address = ipaddr.process(text.split('%')[0]!);
  if (!(address instanceof ipaddr.IPv6)) return address.toString();
  return new ipaddr.IPv6([...address.parts.slice(0, 4), 0, 0, 0, 0]).toRFC5952String();
}
