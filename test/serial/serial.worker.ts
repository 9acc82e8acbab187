import { RedisSerials } from 'nestjs-redis-toolkit';
import { report, serveCommands } from '../support/serve-commands.js';

const CALLERS = 32;

void serveCommands((app, options) => {
  const serial = app.get(RedisSerials).define('order', options.serial);

  async function take(count: number) {
    const numbers: string[] = [];
    const caller = async () => {
      while (count-- > 0) numbers.push(await serial.next());
    };
    await Promise.all(Array.from({ length: CALLERS }, caller));
    return numbers;
  }

  return {
    take,
    /** Reports numbers until the process is killed. */
    async stream(pauseMs: number) {
      for (;;) {
        await report(await take(250));
        await new Promise((resolve) => setTimeout(resolve, pauseMs));
      }
    },
  };
});
