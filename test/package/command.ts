import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

const OWN_ENV = {
  ...process.env,
  // `npm run` passes on the checkout's folder and programs, which a stranger's app would not have.
  npm_config_local_prefix: undefined,
  NODE_PATH: undefined,
  PATH: process.env.PATH!.replace(/[^:]*node_modules[^:]*:/g, ''),
  // Keeps the dependencies' install scripts from calling home.
  SCARF_ANALYTICS: 'false',
  DISABLE_OPENCOLLECTIVE: 'true',
};

/** Resolves to what the program printed, or rejects with all of it. */
export async function command(cwd: string, [program, ...args]: string[], env = {}, timeout = 900_000) {
  try {
    return await promisify(execFile)(program!, args, { cwd, env: { ...OWN_ENV, ...env }, timeout });
  } catch (error) {
    const { message, stdout, killed } = error as Error & { stdout: string; killed: boolean };
    throw new Error(`${killed ? 'Did not exit in time. ' : ''}${message}\n${stdout}`, { cause: error });
  }
}
