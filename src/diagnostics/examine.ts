import { messageOf } from '../core/errors.js';
import { Deadlines } from '../core/deadlines.js';
import { Visit, type Destination, type Stop } from '../redis/visit.js';
import { checkBiggestKeys } from './checks/biggest-keys.js';
import type { Finding } from './checks/finding.js';
import { checkServer } from './checks/server.js';

const TIMEOUT_MS = 5000;

export interface Report {
  readonly server: string;
  readonly findings: Finding[];
}

/** Runs every check on every master at a destination. It changes nothing there. */
export async function examine(destination: Destination, prefix?: string): Promise<Report[]> {
  const visit = new Visit(new Deadlines(TIMEOUT_MS));
  try {
    const masters = await visit.masters(destination);
    return await Promise.all(masters.map((master) => examineOne(master, prefix)));
  } catch (error) {
    return [{ server: new URL(destination.url).host, findings: [unreachable(error)] }];
  } finally {
    visit.close();
  }
}

async function examineOne(master: Stop, prefix?: string): Promise<Report> {
  const findings: Finding[] = [];
  try {
    const server = await master.open();
    findings.push(...(await checkServer(server, { prefix })));
    findings.push(await checkBiggestKeys(server, prefix));
  } catch (error) {
    findings.push(unreachable(error));
  }
  return { server: master.address, findings };
}

function unreachable(error: unknown): Finding {
  const message = messageOf(error);
  return {
    check: 'connection',
    level: 'error',
    message: `The server could not be checked: ${message}`,
    fix: fixFor(message),
  };
}

function fixFor(message: string): string {
  if (/^(NOAUTH|WRONGPASS)/.test(message))
    return 'Put the right user and password in the URL, percent-encoded.';
  if (message.startsWith('NOPERM')) return 'Grant this user the command.';
  return 'Check the address, and whether it should start with rediss:// for TLS.';
}
