/**
 * A value for each of many short-lived objects, kept on the object itself. In a `WeakMap`, a value that refers to its
 * key survives every quick garbage collection, and with it a whole transaction or request.
 */
export class Attachment<Owner extends object, Value> {
  private readonly key = Symbol('nestjs-redis-toolkit');

  get(owner: Owner): Value | undefined {
    return (owner as Record<symbol, Value | undefined>)[this.key];
  }

  getOrInsertComputed(owner: Owner, create: () => Value): Value {
    return ((owner as Record<symbol, Value | undefined>)[this.key] ??= create());
  }
}
