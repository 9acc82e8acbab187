// Serves one shop process until Ctrl-C.
import { redisServer } from './servers/index.js';
import { untilInterrupted } from './servers/server-process.js';
import { emptyShop, startShop } from './shop-process.js';

async function main(): Promise<void> {
  const interrupted = untilInterrupted();
  const redis = await redisServer();
  const settings = await emptyShop(redis);
  try {
    const shop = await startShop(settings.env, console.log);
    console.log(
      `The shop is serving, with an empty database. Swagger UI: ${shop.url}/docs\nCtrl-C stops it.`,
    );
    await interrupted;
    await shop.stop();
  } finally {
    await settings.stop();
    await redis.stop();
  }
}

void main();
