import { parseArgs } from 'node:util';
import { withoutCredentials } from '../core/credentials.js';
import { messageOf } from '../core/errors.js';
import { isRedisUrl, URL_FORM } from '../redis/clients.js';
import type { Finding } from './checks/finding.js';
import { examine, type Report } from './examine.js';

const USAGE = `Usage: nestjs-redis-toolkit doctor [url] [options]

Checks a Redis server, every master of a Cluster or a Sentinel's master. It changes nothing.

  url                redis://user:password@host:port/db, or rediss:// for TLS. Default: $REDIS_URL
  --prefix <text>    The app's prefix, after the client's keyPrefix if it has one
  --sentinel <name>  The URL's host is a Sentinel, and this is its master's name. The URL's
                     credentials are the master's; the Sentinel's own is $REDIS_SENTINEL_PASSWORD
  --strict           Fail on warnings too
  --json             Print the findings as JSON
  -h, --help         Print this text

Exit status: 0 passed, 1 a check failed, 2 wrong usage.`;

const OPTIONS = {
  prefix: { type: 'string' },
  sentinel: { type: 'string' },
  strict: { type: 'boolean' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const;

const MARGIN = ' '.repeat(23);

interface Outcome {
  readonly status: 0 | 1 | 2;
  readonly text: string;
}

/** Runs `nestjs-redis-toolkit <args>`. */
export async function runCommand(args: string[], env: NodeJS.ProcessEnv): Promise<Outcome> {
  try {
    const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
    if (values.help) return { status: 0, text: USAGE };
    const [command, address = env.REDIS_URL, ...rest] = positionals;
    if (command !== 'doctor') throw new Error('The only command is doctor.');
    if (!address || rest.length > 0) throw new Error('Give one URL, or set REDIS_URL.');

    const { prefix, sentinel: name, strict, json } = values;
    const sentinel = name === undefined ? undefined : { name, password: env.REDIS_SENTINEL_PASSWORD };
    const reports = await examine({ url: urlOf(address), sentinel }, prefix);
    const fails = ({ level }: Finding): boolean => level === 'error' || (level === 'warning' && !!strict);
    return {
      status: reports.some(({ findings }) => findings.some(fails)) ? 1 : 0,
      text: json ? JSON.stringify(reports, null, 2) : reports.map(render).join('\n\n'),
    };
  } catch (error) {
    return { status: 2, text: `${withoutCredentials(messageOf(error))}\n\n${USAGE}` };
  }
}

// The error does not repeat the address: where it cannot be parsed, neither can the password be found and hidden.
function urlOf(address: string): string {
  const url = address.includes('://') ? address : `redis://${address}`;
  if (isRedisUrl(url)) return url;
  throw new Error(`The address must be ${URL_FORM}.`);
}

function render({ server, findings }: Report): string {
  const lines = findings.map(({ level, check, message, fix }) => {
    const text = fix ? `${message}\nFix: ${fix}` : message;
    return `  ${level.padEnd(9)}${check.padEnd(12)}${text.replaceAll('\n', `\n${MARGIN}`)}`;
  });
  return [server, ...lines].join('\n');
}
