import { onCleanup } from './cleanup.js';
import { openProxy } from './open-proxy.js';

/** A proxy that loses traffic on demand, and closes when the test ends. */
export async function faultProxy(serverUrl: string) {
  const proxy = await openProxy(serverUrl);
  onCleanup(proxy.close);
  return proxy;
}
