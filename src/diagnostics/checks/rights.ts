import type { Inspector } from '../../redis/inspector.js';
import { channelName, KeySpace } from '../../redis/keys.js';
import { RIGHTS } from '../lua/generated.js';
import { nameOf, NEEDED, NEEDED_ON_CLUSTER, TRIED_AT_START, WANTED } from './commands.js';
import type { Finding, Verdict } from './finding.js';
import { globOf } from './glob.js';

// The check itself runs through EVAL, so a refusal of this sample can only be about its key.
const KEY_ACCESS = 'eval source 1 KEY';

const REFUSALS: [RegExp, fix: string][] = [
  [/^OOM/, 'Raise maxmemory, or free memory.'],
  [/^(READONLY|MASTERDOWN)|replica\b/, 'Connect to the master, or through Sentinel.'],
  [/^NOREPLICAS/, 'Bring the replicas back, or lower min-replicas-to-write.'],
  [/^MISCONF/, "Free the server's disk, or mend its rights; its log has the cause."],
];

export interface Subject {
  /** The app's prefix, if it is known. */
  readonly prefix?: string;
  /** An app has started on this server, which has tried some commands already. */
  readonly started?: boolean;
}

/** Whether the server takes writes from scripts, and whether this user has every right that the toolkit uses. */
export async function checkRights(server: Inspector, { prefix, started }: Subject): Promise<Finding[]> {
  const needed = [
    ...NEEDED,
    ...((await server.greeting()).get('mode') === 'cluster' ? NEEDED_ON_CLUSTER : []),
    ...(started ? [] : TRIED_AT_START.needed),
  ];
  const wanted = [...WANTED, ...(started ? [] : TRIED_AT_START.wanted)];
  const samples = [KEY_ACCESS, ...needed, ...wanted];
  const places = new Map([
    ['KEY', new KeySpace(prefix ?? 'any', ['lane']).key(0)],
    ['CHANNEL', channelName(prefix ?? 'any', server.database, ['lock'])],
  ]);
  const calls = samples.map((sample) => sample.split(/[ |]/).map((word) => places.get(word) ?? word));
  const replies = await server.ask<string[]>(
    'eval',
    RIGHTS.source,
    0,
    ...calls.map((call) => JSON.stringify(call)),
  );
  if (replies instanceof Error) return [refusal(replies, [...needed, ...wanted])];

  const denied = samples.filter((_, at) => replies[at] === 'denied');
  return [
    { check: 'writes', level: 'ok', message: 'The server takes writes.' },
    { check: 'acl', ...rights(denied, needed, prefix) },
  ];
}

// Redis judges a script with a shebang as a write, before it runs.
function refusal({ message }: Error, samples: string[]): Finding {
  if (message.startsWith('NOPERM')) {
    return {
      check: 'acl',
      level: 'error',
      message: 'This user may not run scripts.',
      fix: grant(rulesFor(samples)),
    };
  }
  const fix = REFUSALS.find(([pattern]) => pattern.test(message))?.[1];
  return { check: 'writes', level: 'error', message: `The server refuses scripts: ${message}`, fix };
}

function rights(denied: string[], needed: string[], prefix?: string): Verdict {
  if (denied.length === 0)
    return { level: 'ok', message: 'This user has every right that the toolkit uses.' };
  if (denied.includes(KEY_ACCESS)) {
    return prefix === undefined
      ? { level: 'unknown', message: 'This user is limited to some keys.', fix: "Pass the app's --prefix." }
      : {
          level: 'error',
          message: "This user may not use the toolkit's keys.",
          fix: grant([`~${globOf(prefix)}`]),
        };
  }
  const channels = denied.some((sample) => sample.includes('CHANNEL'));
  return {
    level: denied.some((sample) => needed.includes(sample)) ? 'error' : 'warning',
    message: `This user is denied ${denied.map(nameOf).join(', ')}.`,
    fix: grant([...rulesFor(denied), ...(channels ? [`&${globOf(prefix ?? '<prefix>')}`] : [])]),
  };
}

const rulesFor = (samples: string[]): string[] => samples.map((sample) => `+${nameOf(sample)}`);

const grant = (rules: string[]): string => `Run ACL SETUSER <user> ${rules.join(' ')}`;
