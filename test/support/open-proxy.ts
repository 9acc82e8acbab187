import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

type Fault = 'reply' | 'request' | 'delay';

/** Stands between the app and a Redis or SQL server of the test, and loses traffic on demand. */
export async function openProxy(serverUrl: string) {
  const target = new URL(serverUrl);
  const sockets = new Set<Socket>();
  const planned: { fault: Fault; pattern: RegExp; done: (value?) => void }[] = [];
  let refusing = false;
  let silent = false;

  const listener = createServer({ noDelay: true }, (client) => {
    if (refusing) return void client.destroy();
    const server = connect({ host: target.hostname, port: Number(target.port), noDelay: true });
    let onReply: (() => void) | undefined;
    let held = false;
    for (const socket of [client, server]) {
      sockets.add(socket);
      socket.on('error', () => undefined);
      socket.on('close', () => {
        sockets.delete(socket);
        client.destroy();
        if (!held) server.destroy();
      });
    }
    client.on('data', (chunk) => {
      if (silent) return;
      const at = planned.findIndex(({ pattern }) => pattern.test(chunk.toString('latin1')));
      const plan = at < 0 ? undefined : planned.splice(at, 1)[0];
      if (plan?.fault === 'reply') onReply = plan.done;
      if (!plan || plan.fault === 'reply') return void server.write(chunk);
      held = plan.fault === 'delay';
      client.destroy();
      plan.done(async () => {
        server.write(chunk);
        await once(server, 'data');
      });
    });
    server.on('data', (chunk) => {
      if (!onReply) return void (silent || client.write(chunk));
      client.destroy();
      onReply();
    });
  }).listen(0, '127.0.0.1');
  await once(listener, 'listening');

  const cut = () => sockets.forEach((socket) => socket.destroy());
  const plan = (fault: Fault, pattern: RegExp) =>
    new Promise<() => Promise<void>>((done) => planned.push({ fault, pattern, done }));
  const url = new URL(serverUrl);
  url.host = `127.0.0.1:${(listener.address() as AddressInfo).port}`;

  return {
    url: url.href,
    /** The next matching request runs, and its connection drops instead of the reply. Resolves then. */
    loseReply: (pattern = /evalsha/i) => plan('reply', pattern),
    /** The next matching request never arrives, and its connection drops. */
    loseRequest: (pattern = /evalsha/i) => plan('request', pattern),
    /** As `loseRequest`, but resolves to a function that delivers the request late. */
    delayRequest: (pattern = /evalsha/i) => plan('delay', pattern),
    /** Forgets the losses that no request has met yet. */
    disarm: () => void planned.splice(0),
    /** Drops every open connection. */
    cut,
    /** Drops every connection and refuses new ones, until `restore`. */
    refuse() {
      refusing = true;
      cut();
    },
    /** Swallows all traffic and closes nothing, until `restore`. */
    silence() {
      silent = true;
    },
    restore() {
      if (silent) cut();
      refusing = silent = false;
    },
    close() {
      listener.close();
      cut();
    },
  };
}
