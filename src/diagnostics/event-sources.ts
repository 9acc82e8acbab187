// Every module that defines events. Their names and payloads are derived from it; a test holds it to the files.
export * as cache from '../cache/cache.events.js';
export * as core from '../core/events.js';
export * as counter from '../counter/counter.events.js';
export * as inventory from '../inventory/inventory.events.js';
export * as lock from '../lock/lock.events.js';
export * as ratelimit from '../ratelimit/ratelimit.events.js';
export * as redis from '../redis/redis.events.js';
export * as serial from '../serial/serial.events.js';
export * as diagnostics from './diagnostics.events.js';
