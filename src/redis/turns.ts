/** Lets so many batches be in flight, and the rest wait in order. */
export class Turns {
  taken = 0;
  private readonly waiting: (() => void)[] = [];

  constructor(private readonly most: number) {}

  /** Returns nothing when a turn is free, so that the batch leaves without a pause. */
  take(): Promise<void> | undefined {
    if (this.taken === this.most) return new Promise((resolve) => this.waiting.push(resolve));
    this.taken++;
    return undefined;
  }

  pass(): void {
    const next = this.waiting.shift();
    if (next) next();
    else this.taken--;
  }
}
