#!/usr/bin/env node
import { runCommand } from './command-line.js';

void runCommand(process.argv.slice(2), process.env).then(({ status, text }) => {
  (status === 2 ? console.error : console.log)(text);
  process.exitCode = status;
});
