import { Agent, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const MAX_ATTEMPTS = 60;
const RETRY_PAUSE_MS = 500;

/** Refusals that the same request may get past a moment later. */
const PASSING = ['STOCK_CONFLICT', 'LOCK_BUSY', 'LOCK_LOST'];

export interface Call {
  readonly user?: number;
  readonly body?: object;
  /** Any other final status ends the run. */
  readonly expect: number[];
}

/** Talks to the shop's processes in turn, and retries as a well-behaved client would. */
export class ShopClient {
  retries = 0;

  // Drops an idle socket well before the server does, so that no request is sent on one that is closing.
  private readonly agent = new Agent({ keepAlive: true, timeout: 1000 });
  private sent = 0;

  constructor(private readonly urls: string[]) {}

  async call<Body>(method: string, path: string, call: Call): Promise<{ status: number; body: Body }> {
    for (let attempt = 1; ; attempt++) {
      const { status, body } = await this.send(method, path, call);
      const passing = status === 503 || PASSING.includes(body.code ?? '');
      if (!passing && call.expect.includes(status)) return { status, body: body as Body };
      if (!passing || attempt === MAX_ATTEMPTS)
        throw new Error(`${method} ${path} gave ${status}: ${JSON.stringify(body)}`);
      this.retries++;
      await sleep(RETRY_PAUSE_MS);
    }
  }

  close(): void {
    this.agent.destroy();
  }

  private send(
    method: string,
    path: string,
    { user, body }: Call,
  ): Promise<{ status: number; body: { code?: string } }> {
    const url = `${this.urls[this.sent++ % this.urls.length]!}${path}`;
    const headers = { 'content-type': 'application/json', 'x-user-id': user ?? '' };
    return new Promise((resolve, reject) => {
      request(url, { method, headers, agent: this.agent }, (response) => {
        const parsed = response.headers['content-type']
          ? json(response)
          : Promise.resolve(void response.resume());
        parsed.then((answer) => resolve({ status: response.statusCode!, body: answer ?? {} }), reject);
      })
        .on('error', reject)
        .end(JSON.stringify(body));
    });
  }
}
