import { IsBoolean, IsInt, IsOptional, Min } from 'class-validator';
import { InstanceChecker, type DataSource } from 'typeorm';
import type { Duration } from '../core/duration.js';
import { Is, IsDuration } from '../core/options.js';

/** Options of `RedisToolkitTypeOrmModule.forRoot`. */
export interface RedisToolkitTypeOrmOptions {
  /** Where the stores keep their tables: a DataSource, or its name in `TypeOrmModule`. Default: the default one. */
  dataSource?: string | DataSource;
  /** Creates missing tables at start-up. Without it, run the migration `CreateRedisToolkitTables`. */
  createTables?: boolean;
  /** How many connections the stores may open, beside the app's own. Default 4. */
  poolSize?: number;
  /** Bounds each statement on those connections, and the wait for one. Default `'30s'`. */
  timeout?: Duration;
}

export class TypeOrmSchema {
  @IsOptional()
  @Is(
    'a DataSource or the name of one',
    (value) => typeof value === 'string' || InstanceChecker.isDataSource(value),
  )
  dataSource?: string | DataSource;

  @IsBoolean()
  createTables = false;

  @Min(1)
  @IsInt()
  poolSize = 4;

  @IsDuration({ min: '10ms', max: '1h' })
  timeout: Duration = '30s';
}
