"""commands.py NAME ARGUMENT...: OpenPBS's qsub, qstat, qselect, qdel and pbsdsh, as far as Muster uses them."""

import getopt
import os
import re
import shlex
import subprocess
import sys
from itertools import count, takewhile
from pathlib import Path

from server import GPUS_OF, HOME, NAME, QUEUES, Job, is_set, job_environment, seconds

CHUNK_RESOURCES = ("ncpus", "mem", "ngpus")


def refuse(message, status=1):
    print(f"{sys.argv[1]}: {message}", file=sys.stderr)
    sys.exit(status)


def read_directives(script):
    head = takewhile(lambda line: line.startswith("#") or not line.strip(), script.splitlines())
    words = [word for line in head if line.startswith("#PBS ") for word in shlex.split(line[5:])]
    try:
        options, _ = getopt.getopt(words, "A:J:N:S:W:j:l:o:q:r:")
    except getopt.GetoptError as error:
        refuse(f"directive error: {error}")
    lists = (value for flag, value in options if flag == "-l")
    return dict(options), dict(entry.split("=", 1) for value in lists for entry in value.split(","))


def check_request(options, resources):
    queue = options.get("-q", "workq")
    if queue not in QUEUES:
        refuse("Unknown queue", 170)
    if seconds(resources.get("walltime", QUEUES[queue])) > seconds(QUEUES[queue]):
        refuse("Job violates queue and/or server resource limits", 188)
    if "select" in resources and resources.keys() & CHUNK_RESOURCES:
        refuse('"-lresource=" cannot be used with "select" or "place"')
    if "-J" in options and options.get("-r") == "n":
        refuse("cannot submit non-rerunable Array Job")
    if "-J" in options and len(set(options["-J"].split("-"))) == 1:
        refuse("illegal -J value")


def next_number():
    for number in count(1):
        try:
            (HOME / f"number.{number}").touch(exist_ok=False)
        except FileExistsError:
            continue
        return number


def qsub(path):
    if path == "--version":
        if is_set("torque"):
            return print("Version: 6.1.3", file=sys.stderr)
        return print("pbs_version = 23.06.06")
    script = Path(path).read_text()
    options, resources = read_directives(script)
    check_request(options, resources)
    job_id = f"{next_number()}{'[]' if '-J' in options else ''}.{NAME}"
    depend = options.get("-W", "").removeprefix("depend=")
    attributes = {
        "Job_Name": options["-N"],
        "job_state": "H" if depend else "Q",
        **({"depend": depend} if depend else {}),
        "Join_Path": options.get("-j", "n"),
        "Output_Path": os.path.abspath(options["-o"]),
        **{f"Resource_List.{name}": value for name, value in resources.items()},
        "Variable_List": f"PBS_O_WORKDIR={os.getcwd()},BASH_FUNC_module%%=() {{  eval $(modulecmd bash $*)\n}}",
    }
    jobs = {job_id: {**attributes, "Submit_arguments": path}}
    if "-J" in options:
        first, last = map(int, options["-J"].split("-"))
        for index in range(first, last + 1):
            subjob = {**attributes, "job_state": "Q", "array_id": job_id, "array_index": str(index)}
            jobs = {job_id.replace("[]", f"[{index}]"): subjob, **jobs}
    for each, own in jobs.items():
        Job(each).folder.mkdir(parents=True)
        Job(each).write(own)
    for job in Job(job_id).members():
        (job.folder / "script").write_text(script)
        (job.folder / "script").chmod(0o700)
        with open(HOME / "mom.log", "a") as log:
            argv = [sys.executable, "-BS", Path(__file__).with_name("mom.py"), job.id]
            subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    return print(job_id)


def show(heading, attributes):
    print(heading)
    for name, value in attributes.items():
        print("\n\t".join(re.findall(r"(?s).{1,78}", f"    {name} = {value}")))
    print()


def show_job(job, with_subjobs):
    attributes = job.read()
    if "[]" not in job.id:
        return show(f"Job Id: {job.id}", attributes)
    subjobs = {subjob.id: subjob.read() for subjob in job.members()}
    if any("stime" in own for own in subjobs.values()):
        attributes["job_state"] = "F" if job.is_over() else "B"
    elif not any("depend" in own for own in subjobs.values()):
        attributes["job_state"] = "Q"
        attributes.update(("comment", own["comment"]) for own in subjobs.values() if "comment" in own)
    for status in (own["Exit_status"] for own in subjobs.values() if "Exit_status" in own):
        attributes["Exit_status"] = 2 if status < 0 else min(status, 1)
    show(f"Job Id: {job.id}", attributes)
    for subjob, own in subjobs.items() if with_subjobs else ():
        is_forgotten = own["job_state"] == "X" and not is_set("history")
        show(
            f"Job Id: {subjob}", {**attributes, "job_state": "X", "comment": "Subjob finished"} if is_forgotten else own
        )


def for_each_job(ids, act, with_finished=False):
    status = 0
    for job in map(Job, ids):
        if not job.folder.exists() or (job.is_over() and not is_set("history")):
            status = 153
            print(f"{sys.argv[1]}: Unknown Job Id {job.id}", file=sys.stderr)
        elif job.is_over() and not with_finished:
            status = 35
            print(f"{sys.argv[1]}: {job.id} Job has finished", file=sys.stderr)
        else:
            act(job)
    sys.exit(status)


def qstat(*arguments):
    options, names = getopt.getopt(arguments, "BQftx")
    flags = dict(options)
    if "-B" in flags:
        return show(f"Server: {NAME}", {"default_queue": "workq"})
    if "-Q" in flags:
        for name in names or QUEUES:
            if name not in QUEUES:
                refuse(f"Unknown queue {name}", 170)
            show(f"Queue: {name}", {"resources_max.walltime": QUEUES[name], "enabled": "True"})
        return None
    if "-x" in flags and not is_set("history"):
        refuse("PBS is not configured to maintain job history")
    return for_each_job(names, lambda job: show_job(job, "-t" in flags), "-x" in flags)


def qselect(*_):
    for job in Job.all():
        if "array_id" not in job.read() and not job.is_over():
            print(job.id)


def qdel(*ids):
    for_each_job(ids, lambda job: [(member.folder / "deleted").touch() for member in job.members()])


def pbsdsh(*arguments):
    options, command = getopt.getopt(arguments, "n:")
    node = Path(os.environ["PBS_NODEFILE"]).read_text().split()[int(dict(options)["-n"])]
    env = {**job_environment(), "CUDA_VISIBLE_DEVICES": GPUS_OF[node]}
    task = subprocess.Popen(command, env=env, cwd=env["HOME"], start_new_session=True)
    (Job(os.environ["PBS_JOBID"]).folder / f"session.{task.pid}").touch()
    task.wait()


if __name__ == "__main__":
    if is_set("down") and sys.argv[2:] != ["--version"]:
        refuse(f"cannot connect to server {NAME} (errno=15010)", 255)
    {each.__name__: each for each in (qsub, qstat, qselect, qdel, pbsdsh)}[sys.argv[1]](*sys.argv[2:])
