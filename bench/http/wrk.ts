import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

export interface Load {
  readonly requests: number;
  readonly perSecond: number;
}

/** Loads a URL for whole seconds. It throws unless every response was a success. */
export async function wrk(url: string, connections: number, millis: number): Promise<Load> {
  const args = ['-t1', `-c${connections}`, `-d${Math.ceil(millis / 1000)}s`, url];
  const { stdout } = await promisify(execFile)('wrk', args).catch((error: unknown) => {
    if ((error as { code?: unknown }).code !== 'ENOENT') throw error;
    throw new Error('The HTTP rows need wrk. Install it with `apt-get install wrk` or `brew install wrk`.');
  });
  const [requests, perSecond] = [/(\d+) requests in/, /Requests\/sec:\s+([\d.]+)/].map((figure) =>
    Number(figure.exec(stdout)?.[1]),
  );
  if (!requests || !perSecond || /Non-2xx|Socket errors/.test(stdout)) {
    throw new Error(`Requests to ${url} failed:\n${stdout}`);
  }
  return { requests, perSecond };
}
