/**
 * Every command that the toolkit sends, as a sample call to ask the ACL about. A test holds the list to the Lua
 * sources, and each sample to its command's arity: Redis 7 trusts `acl_check_cmd` to be given enough arguments.
 */
export const NEEDED = [
  'bitop or KEY KEY',
  'decrby KEY 1',
  'del KEY',
  'eval source 0',
  'exists KEY',
  'get KEY',
  'getbit KEY 0',
  'getrange KEY 0 0',
  'hdel KEY field',
  'hexists KEY field',
  'hget KEY field',
  'hgetall KEY',
  'hincrby KEY field 1',
  'hkeys KEY',
  'hlen KEY',
  'hmget KEY field',
  'hscan KEY 0',
  'hset KEY field value',
  'hvals KEY',
  'incrby KEY 1',
  'mget KEY',
  'pexpire KEY 1',
  'pexpireat KEY 1',
  'pexpiretime KEY',
  'pttl KEY',
  'rename KEY KEY',
  'set KEY value',
  'setbit KEY 0 1',
  'setrange KEY 0 value',
  'strlen KEY',
  'time',
  'unlink KEY',
  'zadd KEY 1 member',
  'zcard KEY',
  'zincrby KEY 1 member',
  'zmscore KEY member',
  'zpopmin KEY',
  'zrange KEY 0 0',
  'zrem KEY member',
  'zscore KEY member',
];

export const NEEDED_ON_CLUSTER = ['asking', 'cluster|info', 'cluster|slots'];

/** Without these, waiters poll, local caches hear nothing and a lock cannot wait for replicas. */
export const WANTED = ['ping', 'publish CHANNEL message', 'pubsub|numsub', 'subscribe CHANNEL', 'wait 0 0'];

/** An app's start-up tries these two itself, and reports a refusal. */
export const TRIED_AT_START = { needed: ['evalsha digest 0'], wanted: ['info'] };

export const nameOf = (sample: string): string => sample.split(' ')[0]!;
