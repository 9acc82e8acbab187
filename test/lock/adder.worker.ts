import { setTimeout as sleep } from 'node:timers/promises';
import { TransactionRunner } from 'nestjs-redis-toolkit/typeorm';
import { report, serveCommands } from '../support/serve-commands.js';

const EXPECTED = ['LOCK_BUSY', 'LOCK_LOST'];

void serveCommands((app) => {
  const transactions: TransactionRunner = app.get(TransactionRunner);
  let stopped = false;

  /** The receipt commits with the write, so the receipts count the committed updates. */
  async function add(manager) {
    const [{ total }] = await manager.query('SELECT total FROM account');
    await sleep(2);
    await manager.query(`UPDATE account SET total = ${total + 1}`);
    await manager.query(`INSERT INTO receipt (total) VALUES (${total + 1})`);
    return total + 1;
  }

  async function loop() {
    while (!stopped) {
      await transactions.run({ lock: 'account', isolation: 'REPEATABLE READ', lease: '300ms' }, add).then(
        (total) => report({ total }),
        ({ code, message }) => report(EXPECTED.includes(code) ? { code } : { unexpected: message }),
      );
    }
  }

  return { pid: () => process.pid, work: () => Promise.all([loop(), loop()]), stop: () => (stopped = true) };
});
