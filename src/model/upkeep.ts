/** What is known of a launch's jobs for keeping it going, and the changes that do so. Times are on the site's clock. */

export interface JobHistory {
  /** Names the job within its launch, even before it has an id. */
  readonly key: string;
  readonly submittedAt: number;
  readonly startedAt: number | null;
  readonly endedAt: number | null;
  /** Null if the user asked for the job. */
  readonly lineage: Lineage | null;
  readonly departure: Departure | null;
  /** The key of the job that replaces it. */
  readonly successor: string | null;
}

export interface Lineage {
  /** How many jobs came before it, each replaced by the next. */
  readonly generation: number;
  /** How many of those, counting back, failed early. */
  readonly strikes: number;
}

/** The scheduler reads these, and retires the job's workers. */
export interface Departure {
  readonly reason: 'walltime' | 'surplus';
  readonly start: number;
  /** Tasks that are running may finish until then. */
  readonly deadline: number | null;
}

export interface Upkeep {
  readonly now: number;
  /** Changes whenever jobs are added or let go. */
  readonly revision: number;
  /** By adaptive pool, the size that the user scaled it to. It stands in for `min-jobs`. */
  readonly floors: Readonly<Record<string, number>>;
}

export type Step =
  | { readonly kind: 'release'; readonly job: string }
  | { readonly kind: 'retire'; readonly job: string; readonly departure: Departure | null }
  | { readonly kind: 'add'; readonly pool: string; readonly lineage: Lineage; readonly replaces: string | null };
