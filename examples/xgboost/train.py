"""Trains XGBoost across every worker, and carries on from a checkpoint if one of them is killed.

    muster up boost
    muster exec boost -- python train.py

Only the workers need XGBoost. `muster logs boost --follow` shows the rounds, and `muster status boost --json` the
workers' pids, should you like to kill one.
"""

from __future__ import annotations

import argparse
import functools
import uuid
from pathlib import Path
from typing import Any

import muster

SHARDS = 12
ROWS_PER_SHARD = 10_000
CHECKPOINT_ROUNDS = 10
PARAMETERS = {"objective": "binary:logistic", "eval_metric": "error", "max_depth": 5, "nthread": 1}


def load(shards: range) -> Any:
    """Made-up data. Each rank loads its own share, so any number of ranks covers all of it."""
    import numpy
    import xgboost

    rows = numpy.concatenate([numpy.random.default_rng(shard).normal(size=(ROWS_PER_SHARD, 10)) for shard in shards])
    return xgboost.DMatrix(rows, label=rows[:, 0] * rows[:, 1] + numpy.sin(rows[:, 2]) > 0, nthread=1)


def train(ctx: muster.RankContext, rounds: int, run: str) -> dict[str, Any]:
    import xgboost
    from xgboost.tracker import RabitTracker

    checkpoint = Path.home() / f"{run}.ubj"
    setting = None
    if ctx.rank == 0:
        tracker = RabitTracker(n_workers=ctx.size, host_ip=ctx.ip, sortby="task")
        tracker.start()
        setting = (tracker.worker_args(), checkpoint.read_bytes() if checkpoint.exists() else None)
    ring, saved = ctx.broadcast(setting) or ({}, None)

    model = xgboost.Booster(model_file=bytearray(saved)) if saved else None
    done = resumed_at = model.num_boosted_rounds() if model else 0
    with xgboost.collective.CommunicatorContext(**ring, dmlc_task_id=f"{ctx.rank:06}"):
        data = load(range(ctx.rank, SHARDS, ctx.size))
        while done < rounds:
            model = xgboost.train(PARAMETERS, data, min(CHECKPOINT_ROUNDS, rounds - done), xgb_model=model)
            done = model.num_boosted_rounds()
            if ctx.rank == 0:
                checkpoint.with_suffix(".new").write_bytes(model.save_raw())
                checkpoint.with_suffix(".new").replace(checkpoint)
                print(f"round {done} of {rounds} is saved")
        assert model is not None
        error = float(model.eval(load(range(SHARDS + ctx.rank, SHARDS + ctx.rank + 1))).rpartition(":")[2])

    ctx.barrier()  # the others need rank 0's tracker until they have left the ring
    if ctx.rank == 0:
        checkpoint.unlink()
    return {"attempt": ctx.attempt, "resumed_at": resumed_at, "rounds": done, "error": error}


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains XGBoost on the cluster `boost`.")
    parser.add_argument("--rounds", type=int, default=200)
    rounds = parser.parse_args().rounds

    client = muster.connect("boost")
    job = functools.partial(train, rounds=rounds, run=f"xgboost-{uuid.uuid4().hex}")
    first, *others = muster.run_collective(client, job, retries=2)
    print(f"{1 + len(others)} ranks trained {first['rounds']} rounds, with {first['error']:.1%} wrong on new data.")
    if first["attempt"]:
        print(f"That was attempt {first['attempt'] + 1}, which carried on from round {first['resumed_at']}.")


if __name__ == "__main__":
    main()
