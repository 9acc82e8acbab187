import { serveCommands } from '../support/serve-commands.js';
import { tally } from './tally.js';

void serveCommands((app) => {
  const { add, redis } = tally(app);
  redis.listen(redis.channel('news'), { onMessage() {}, onStatus() {} });
  return { add };
});
