export { auditSerials } from './audit.js';
export type { PeriodAudit, SerialAudit } from './audit-tally.js';
export { highestSerial } from './highest.js';
