import type {
  DataSource,
  EntityMetadata,
  EntitySubscriberInterface,
  InsertEvent,
  QueryRunner,
} from 'typeorm';
import { asId } from '../../cache/as-id.js';
import type { EntityWriteListener } from '../../cache/entity-watcher.js';
import type { Id } from '../../core/id.js';
import type { Transaction } from '../../core/transaction.js';
import { dialectOf } from '../sql/dialect.js';
import { findTransaction } from '../transaction/track.js';
import type { WriteStatement } from './write-statement.js';

const INTEGER = /^(?:0|-?[1-9]\d*)$/;
const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;

interface RowEvent {
  readonly queryRunner: QueryRunner;
  readonly metadata: EntityMetadata;
  readonly databaseEntity?: unknown;
}

/** What TypeORM has announced on one runner. */
interface Announced {
  /** Rows about to be inserted, whose ids will follow. */
  readonly inserts: Set<unknown>;
  /** Ids as the table spells them. */
  readonly ids: Set<string>;
}

/** Works out which of one entity's rows each write touches. */
export class TableWatch implements EntitySubscriberInterface {
  private readonly column: EntityMetadata['columns'][number];
  private readonly keyType: 'integer' | 'uuid' | 'uuid text' | 'exact text' | 'loose';
  private readonly cascades: Record<'onDelete' | 'onUpdate' | 'onTruncate', ForeignKey[]>;
  private readonly announced = new WeakMap<QueryRunner, Announced>();

  constructor(
    private readonly dataSource: DataSource,
    readonly metadata: EntityMetadata,
    private readonly listener: EntityWriteListener,
  ) {
    const column = (this.column = metadata.primaryColumns[0]!);
    const type = dataSource.driver.normalizeType(column);
    const isExact = dialectOf(dataSource) === 'postgres' && /varying|text/.test(type) && type !== 'citext';
    if (/^(?:tiny|small|medium|big)?int/.test(type) && type !== 'interval') this.keyType = 'integer';
    else if (type === 'uuid') this.keyType = 'uuid';
    else if (column.generationStrategy === 'uuid') this.keyType = 'uuid text';
    else this.keyType = isExact && !column.collation ? 'exact text' : 'loose';
    this.cascades = {
      onDelete: keysReaching(metadata, (key) => spreads(key.onDelete)),
      onUpdate: keysReaching(metadata, (key) => spreads(key.onUpdate)),
      onTruncate: keysReaching(metadata, () => true),
    };
  }

  idOf(row: unknown): Id | undefined {
    return typeof row === 'object' && row !== null ? asId(this.column.getEntityValue(row)) : undefined;
  }

  async beforeStatement(runner: QueryRunner, write: WriteStatement, transaction: Transaction): Promise<void> {
    if (this.mayCascade(write)) return this.listener('unknown', transaction);
    if (!write.mayWrite(this.metadata.tableName)) return;
    const announced = this.announced.get(runner);
    if (write.isPlainInsert && announced?.inserts.size) return;

    const ids = write.valuesOf(this.column.databaseName)?.flatMap((value) => this.idsFor(value, announced));
    return this.tell(ids, transaction);
  }

  /** For a write whose rows are known by their keys, as the table spells them. */
  beforeRows(keys: readonly string[] | 'unknown', transaction: Transaction): Promise<void> {
    const idsOf = (key: string): Id[] | undefined => {
      const id = this.hydrated(key);
      return id === undefined ? id : this.asStored(id);
    };
    return this.tell(keys === 'unknown' ? undefined : keys.flatMap(idsOf), transaction);
  }

  afterFailure(runner: QueryRunner): void {
    this.announced.get(runner)?.inserts.clear();
  }

  beforeInsert(event: InsertEvent<unknown>): void {
    this.announcedIn(event)?.inserts.add(event.entity);
  }

  async afterInsert(event: InsertEvent<unknown>): Promise<void> {
    const announced = this.announcedIn(event);
    if (!announced) return;
    announced.inserts.delete(event.entity);
    const given = this.idOf(event.entity);
    const ids = given === undefined ? given : this.asStored(given);
    await this.listener(ids ?? 'unknown', findTransaction(event.queryRunner));
  }

  readonly beforeUpdate = (event: RowEvent): void => {
    const id = this.idOf(event.databaseEntity);
    if (id !== undefined) this.announcedIn(event)?.ids.add(String(id));
  };
  readonly beforeRemove = this.beforeUpdate;
  readonly beforeSoftRemove = this.beforeUpdate;
  readonly beforeRecover = this.beforeUpdate;

  private tell(ids: (Id | undefined)[] | undefined, transaction: Transaction): Promise<void> {
    return this.listener(ids?.every((id) => id !== undefined) ? ids : 'unknown', transaction);
  }

  private hydrated(value: unknown): Id | undefined {
    const { column, dataSource } = this;
    const given = asId(value);
    const isTransformed = given !== undefined && column.transformer;
    return isTransformed ? asId(dataSource.driver.prepareHydratedValue(given, column)) : given;
  }

  private mayCascade(write: WriteStatement): boolean {
    const { onDelete, onUpdate, onTruncate } = this.cascades;
    const isWritten = (key: ForeignKey): boolean => write.mayWrite(key.referencedEntityMetadata.tableName);
    const isMoved = (key: ForeignKey): boolean =>
      isWritten(key) && key.referencedColumnNames.some((column) => write.mayAssign(column));
    if (write.isTruncate && onTruncate.some(isWritten)) return true;
    const mayDelete = write.verb === 'delete' || write.verb === undefined;
    return (mayDelete && onDelete.some(isWritten)) || onUpdate.some(isMoved);
  }

  /** How the one row that a statement's value can match may spell its id, if that is certain. */
  private idsFor(value: unknown, announced?: Announced): Id[] | undefined {
    const id = this.hydrated(value);
    if (id === undefined) return undefined;
    if (announced?.ids.has(String(id))) return [id];
    return this.keyType === 'loose' ? undefined : this.asStored(id);
  }

  /** SQL finds row 7 by '07' too, and the cache knows it only as '7'. */
  private asStored(id: Id): Id[] | undefined {
    const text = String(id);
    if (this.column.transformer || this.keyType === 'exact text' || this.keyType === 'loose') return [id];
    if (this.keyType === 'integer') return INTEGER.test(text) ? [id] : undefined;
    if (!UUID.test(text)) return undefined;
    // A text column keeps the case that it was given, and may match any.
    const others = this.keyType === 'uuid text' ? [text, text.toUpperCase()] : [];
    return [...new Set([text.toLowerCase(), ...others])];
  }

  /** Undefined for an event of another table. */
  private announcedIn({ queryRunner, metadata }: RowEvent): Announced | undefined {
    if (metadata.tablePath !== this.metadata.tablePath) return undefined;
    const announced = this.announced.get(queryRunner) ?? { inserts: new Set(), ids: new Set() };
    this.announced.set(queryRunner, announced);
    return announced;
  }
}

type ForeignKey = EntityMetadata['foreignKeys'][number];

const spreads = (action?: string): boolean => /^(?:CASCADE|SET NULL|(?:SET )?DEFAULT)$/i.test(action ?? '');

/** The foreign keys along which a write to another table can reach the entity's rows. */
function keysReaching(entity: EntityMetadata, follows: (key: ForeignKey) => boolean): ForeignKey[] {
  const keys = new Set(entity.foreignKeys.filter(follows));
  for (const { referencedEntityMetadata } of keys) {
    for (const key of referencedEntityMetadata.foreignKeys.filter(follows)) keys.add(key);
  }
  return [...keys];
}
