/** An answer that is asked for again only once it is old, since a workspace limits how often it may be called. */
export class Recent<Value> {
  private answer: Promise<Value> | undefined;
  private askedAt = 0;

  constructor(private readonly ask: () => Promise<Value>) {}

  get(oldestMs: number): Promise<Value> {
    if (this.answer && Date.now() - this.askedAt < oldestMs) return this.answer;
    this.askedAt = Date.now();
    const answer = (this.answer = this.ask());
    answer.catch(() => this.answer === answer && this.forget());
    return answer;
  }

  forget(): void {
    this.answer = undefined;
  }
}
