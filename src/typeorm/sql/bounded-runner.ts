import type { DataSource, QueryRunner } from 'typeorm';
import type { Deadlines } from '../../core/deadlines.js';
import { dialectOf } from './dialect.js';

/**
 * A connected runner whose every statement has a deadline. One that passes it loses its connection, which
 * would otherwise return to the pool in the middle of a transaction.
 */
export async function boundedRunner(dataSource: DataSource, deadlines: Deadlines): Promise<QueryRunner> {
  const runner = dataSource.createQueryRunner();
  const connecting = runner.connect() as Promise<Record<'end' | 'destroy', () => unknown>>;
  const giveBack = (): void =>
    void connecting.then(
      () => runner.release(),
      () => undefined,
    );
  const connection = await deadlines.limit(connecting, giveBack);
  // Both close the socket at once while a statement runs.
  const drop = (): void => void connection[dialectOf(dataSource) === 'postgres' ? 'end' : 'destroy']();

  const query = runner.query.bind(runner) as (...args: unknown[]) => Promise<unknown>;
  runner.query = ((...args: unknown[]) => deadlines.limit(query(...args), drop)) as QueryRunner['query'];
  return runner;
}
