/** A FIFO semaphore that limits how many async jobs run concurrently. */
export class ConcurrencyLimiter {
  private readonly waiters: (() => void)[] = [];

  constructor(private freeSlotCount: number) {}

  async runJob<Result>(job: () => Promise<Result>): Promise<Result> {
    if (this.freeSlotCount > 0) this.freeSlotCount -= 1;
    else await new Promise<void>((resolve) => this.waiters.push(resolve));
    try {
      return await job();
    } finally {
      this.releaseSlot();
    }
  }

  private releaseSlot(): void {
    const next = this.waiters.shift();
    if (next) next();
    else this.freeSlotCount += 1;
  }
}
