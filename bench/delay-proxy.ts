// A TCP proxy, in a process of its own, that holds everything sent to Redis for a millisecond.
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

const DELAY_MS = 1;
// Timers count whole milliseconds, so the proxy naps instead, briefly enough to notice what arrives.
const NAP_MS = 0.15;

const redis = new URL(process.argv[2]!);
const held: { due: number; to: Socket; chunk: Buffer }[] = [];
const pillow = new Int32Array(new SharedArrayBuffer(4));

function deliver(): void {
  Atomics.wait(pillow, 0, 0, Math.min(held[0]!.due - performance.now(), NAP_MS));
  while (held[0] && held[0].due <= performance.now()) {
    const { to, chunk } = held.shift()!;
    to.write(chunk);
  }
  if (held.length > 0) setImmediate(deliver);
}

const proxy = createServer({ noDelay: true }, (client) => {
  const to = connect({ host: redis.hostname, port: Number(redis.port), noDelay: true });
  client.on('data', (chunk: Buffer) => {
    if (held.push({ due: performance.now() + DELAY_MS, to, chunk }) === 1) setImmediate(deliver);
  });
  to.pipe(client).on('close', () => to.destroy());
  for (const socket of [client, to]) socket.on('error', () => client.destroy());
}).listen(0, '127.0.0.1', () => process.send!(`redis://127.0.0.1:${(proxy.address() as AddressInfo).port}`));

process.on('disconnect', () => process.exit());
