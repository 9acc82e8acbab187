export { instrumentRedisToolkit, type InstrumentationOptions } from './instrument.js';
