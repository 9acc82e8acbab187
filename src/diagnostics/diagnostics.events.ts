import { defineEvent } from '../core/events.js';
import type { Finding } from './checks/finding.js';

/** A start-up check found something on these masters. */
export const checkFailed = defineEvent<Finding & { servers: string[] }, 'check-failed'>(
  'check-failed',
  ({ check, servers, message, fix = '' }) =>
    `Redis check '${check}' on ${servers.join(', ')}: ${message} ${fix}`,
);
