"""Drives the stand-in workspace with Databricks's own client, and prints what that made of its answers."""

import base64
import io
import json
import sys

from databricks.sdk import WorkspaceClient
from databricks.sdk.errors import DatabricksError
from databricks.sdk.service import compute, workspace

host, token, muster_request = sys.argv[1:]
client = WorkspaceClient(host=host, token=token, auth_type="pat")
seen = {"user": client.current_user.me().user_name, "workspace": client.get_workspace_id()}
seen["gpus"] = [node.num_gpus for node in client.clusters.list_node_types().node_types]
seen["runtimes"] = len(client.clusters.spark_versions().versions)
seen["policies"] = [policy.name for policy in client.cluster_policies.list()]
# A field or a value that the client does not know would be dropped here.
seen["request"] = compute.ClusterSpec.from_dict(json.loads(muster_request)).as_dict()

client.workspace.mkdirs("/Users/a")
script = base64.b64encode(b"echo $DB_IS_DRIVER >/tmp/role").decode()
client.workspace.import_("/Users/a/init.sh", content=script, format=workspace.ImportFormat.AUTO, overwrite=True)
seen["exported"] = client.workspace.export("/Users/a/init.sh", format=workspace.ExportFormat.AUTO).content == script
for name in "abc":
    client.api_client.do("PUT", f"/api/2.0/fs/files/Volumes/c/s/v/{name}", data=io.BytesIO(name.encode()))
seen["files"] = [entry.path for entry in client.files.list_directory_contents("/Volumes/c/s/v")]

cluster = client.clusters.create_and_wait(
    spark_version="15.4.x-scala2.12",
    node_type_id="m5.large",
    num_workers=1,
    init_scripts=[compute.InitScriptInfo(workspace=compute.WorkspaceStorageInfo("/Users/a/init.sh"))],
)
cluster_id, python = cluster.cluster_id, compute.Language.PYTHON
context = client.command_execution.create_and_wait(cluster_id=cluster_id, language=python)
seen["command"] = client.command_execution.execute_and_wait(
    cluster_id=cluster_id, context_id=context.id, language=python, command="print(open('/tmp/role').read().strip())"
).results.data
client.command_execution.destroy(cluster_id, context.id)
seen["executors"] = len(client.clusters.resize_and_wait(cluster_id, num_workers=2).executors)
seen["reason"] = client.clusters.delete_and_wait(cluster_id).termination_reason.code.value
seen["events"] = [event.type.value for event in client.clusters.events(cluster_id)][-2:]
seen["listed"] = cluster_id in [each.cluster_id for each in client.clusters.list()]
client.clusters.permanent_delete(cluster_id)
try:
    client.clusters.get(cluster_id)
except DatabricksError as error:
    seen["missing"] = type(error).__name__
print(json.dumps(seen))
