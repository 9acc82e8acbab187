// Greedy up to the last `@`, because people leave one in a password unescaped.
const URL_USER = /:\/\/\S{0,2000}@/g;
const PASSWORD_PARAMETER = /([?&]\w*password=)[^\s&]+/gi;
// Redis repeats the arguments of a command that it does not know, and those of AUTH are the credentials.
const ECHOED_ARGUMENTS = /, with args beginning with:.*/g;

/** Hides what URLs and Redis's errors may show of a password. */
export function withoutCredentials(text: string): string {
  return text.replace(URL_USER, '://***@').replace(PASSWORD_PARAMETER, '$1***').replace(ECHOED_ARGUMENTS, '');
}

/** Makes a connection's error safe for any logger. ioredis 5 attaches the failed AUTH with its arguments. */
export function scrubbed(error: Error): Error {
  Reflect.deleteProperty(error, 'command');
  const message = withoutCredentials(error.message);
  if (message === error.message) return error;
  return Object.assign(error, { message, stack: withoutCredentials(error.stack ?? '') });
}
