import type { Type } from '@nestjs/common';
import type { DataSource, EntityMetadata, EntityTarget, QueryRunner } from 'typeorm';
import type { CacheEntityWatcher, EntityWriteListener, WatchedEntity } from '../../cache/entity-watcher.js';
import { InvalidOptionsError, OutcomeUnknownError } from '../../core/errors.js';
import { quote } from '../../core/quote.js';
import type { Tx } from '../../core/transaction.js';
import { wasRefused } from '../sql/failure.js';
import { findTransaction, requireTransaction } from '../transaction/track.js';
import { Autocommit } from './autocommit.js';
import { TableWatch } from './table-watch.js';
import { WriteStatement } from './write-statement.js';

/**
 * Tells caches of the writes to their entities. It reads the statements themselves, because a subscriber is not
 * told which rows a query builder writes, and hears nothing of raw SQL, `clear()` or `listeners: false`.
 */
export class TypeOrmEntityWatcher implements CacheEntityWatcher {
  private readonly tables: TableWatch[] = [];
  private readonly intercepted = new WeakSet<QueryRunner>();

  constructor(private readonly dataSource: DataSource) {}

  watch(entity: object | string, listener: EntityWriteListener, subject: string): WatchedEntity {
    const { dataSource } = this;
    const target = entity as EntityTarget<object>;
    if (!dataSource.hasMetadata(target)) {
      throw new InvalidOptionsError(
        `${subject}: ${quote(entity)} is not an entity of RedisToolkitTypeOrmModule's DataSource`,
      );
    }
    const metadata = dataSource.getMetadata(target);
    if (metadata.primaryColumns.length !== 1) {
      throw new InvalidOptionsError(
        `${subject}: entity must have one primary column. Leave it out, and call invalidate.`,
      );
    }
    const table = new TableWatch(dataSource, metadata, listener);
    dataSource.subscribers.push(table);
    if (this.tables.push(table) === 1) this.interceptRunners();
    return { types: classesIn(metadata), idOf: (value) => table.idOf(value) };
  }

  /** Runs a store's write to an entity's rows. `keysOf` gives their primary keys, as the table spells them. */
  async announce<Result>(
    entity: EntityMetadata,
    keysOf: () => Promise<readonly string[] | 'unknown'> | readonly string[],
    tx: Tx | undefined,
    write: () => Promise<Result>,
  ): Promise<Result> {
    const tables = this.tables.filter((table) => table.metadata.tablePath === entity.tablePath);
    if (tables.length === 0) return write();
    const keys = await keysOf();
    const transaction = tx ? requireTransaction(tx) : new Autocommit();
    await Promise.all(tables.map((table) => table.beforeRows(keys, transaction)));
    if (!(transaction instanceof Autocommit)) return write();
    return transaction.run(write, (error) => !(error instanceof OutcomeUnknownError));
  }

  private interceptRunners(): void {
    const createQueryRunner = this.dataSource.createQueryRunner.bind(this.dataSource);
    this.dataSource.createQueryRunner = (mode) => {
      const runner = createQueryRunner(mode);
      if (this.intercepted.has(runner)) return runner;
      this.intercepted.add(runner);
      const query = runner.query.bind(runner) as (...args: unknown[]) => Promise<unknown>;
      runner.query = ((statement: string, ...rest: unknown[]) => {
        const write = WriteStatement.from(statement, rest[0]);
        return write
          ? this.onWrite(runner, write, () => query(statement, ...rest))
          : query(statement, ...rest);
      }) as QueryRunner['query'];
      return runner;
    };
  }

  private async onWrite(
    runner: QueryRunner,
    write: WriteStatement,
    send: () => Promise<unknown>,
  ): Promise<unknown> {
    const transaction = findTransaction(runner) ?? new Autocommit();
    const told = Promise.all(this.tables.map((table) => table.beforeStatement(runner, write, transaction)));
    try {
      // Inside a transaction the statement goes out at once, so that it keeps its place among the runner's others.
      if (!(transaction instanceof Autocommit)) return (await Promise.all([send(), told]))[0];
      await told;
      return await transaction.run(send, wasRefused);
    } catch (error) {
      for (const table of this.tables) table.afterFailure(runner);
      throw error;
    }
  }
}

/** The entity's class, and those of its relations, subclasses and embedded objects. */
function classesIn(root: EntityMetadata): Type[] {
  const reached = new Set([root]);
  for (const { relations, childEntityMetadatas } of reached) {
    for (const relation of relations) reached.add(relation.inverseEntityMetadata);
    for (const child of childEntityMetadatas) reached.add(child);
  }
  const classes = [...reached].flatMap(({ target, allEmbeddeds }) => [
    target,
    ...allEmbeddeds.map(({ type }) => type),
  ]);
  return classes.filter((type) => typeof type === 'function' && type !== Object) as Type[];
}
