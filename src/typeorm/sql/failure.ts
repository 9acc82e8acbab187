/** The fields of pg's and mysql2's errors, which TypeORM copies onto its own. */
interface DriverError {
  name?: string;
  message?: string;
  code?: string;
  errno?: number;
  severity?: string;
  sqlState?: string;
}

const MYSQL_CONNECTION_ENDED = [1053, 1180, 1927, 4031];

/** Whether a failed statement certainly took no effect: the server refused it, or it was never sent. */
export function wasRefused(error: unknown): boolean {
  const { name, message = '', code = '', errno = 0, severity, sqlState } = Object(error) as DriverError;
  if (name === 'QueryRunnerAlreadyReleasedError' || /is in closed state|is not queryable/.test(message))
    return true;
  // SQLSTATE classes 08 and 57P are a lost connection and a server that is going down.
  if (severity !== undefined) return !/^(08|57P)/.test(code);
  if (sqlState) return !sqlState.startsWith('08') && !MYSQL_CONNECTION_ENDED.includes(errno);
  return code.startsWith('SQLITE_');
}

export function isMissingTable(error: unknown): boolean {
  const { code } = Object(error) as DriverError;
  return code === '42P01' || code === 'ER_NO_SUCH_TABLE';
}

/** Whether the server rolled the transaction back to break a deadlock. */
export function isDeadlock(error: unknown): boolean {
  const { code } = Object(error) as DriverError;
  return code === '40P01' || code === 'ER_LOCK_DEADLOCK';
}
