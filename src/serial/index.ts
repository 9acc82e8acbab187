export { getSerialToken, InjectSerial, RedisSerials } from './redis-serials.js';
export type { NextOptions, ParsedSerial, ParsedSnowflake, Serial, SerialPeriod } from './serial.js';
export type {
  FormattedSerialOptions,
  SerialOptions,
  SnowflakeOptions,
  StartAfter,
} from './serial.options.js';
export { SERIAL_STORE, type SerialKey, type SerialRow, type SerialStore } from './serial.store.js';
export {
  SerialConflictError,
  SerialExhaustedError,
  SerialMalformedError,
  SerialStartError,
  SerialWorkersBusyError,
} from './serial.errors.js';
