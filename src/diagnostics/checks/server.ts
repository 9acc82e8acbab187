import type { Inspector } from '../../redis/inspector.js';
import type { Finding } from './finding.js';
import { checkRights, type Subject } from './rights.js';
import { checkSettings } from './settings.js';

/** The checks that cost a few commands and read no key. Rejects if the server does not answer. */
export async function checkServer(server: Inspector, subject: Subject): Promise<Finding[]> {
  return (await Promise.all([checkSettings(server), checkRights(server, subject)])).flat();
}
