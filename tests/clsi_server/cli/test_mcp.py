import asyncio
import json

from mcp import Client, StdioServerParameters

from tests.calls import add, reindex
from tests.indexes import topical_documents
from tests.servers import CLSI, environment

LONG = {
    "id": "manual#tides",
    "title": "Tides",
    "text": "Nothing happens here. " * 1000 + "The moon pulls the tides.",
    **{f"field{n}": "filler " * 100 for n in range(20)},
}


def test_an_mcp_client_lists_the_tools_and_gets_answers_of_a_fit_size(server, client, collection):
    add(client, [LONG, *({"id": id, **fields} for id, fields in topical_documents(60).items())])
    reindex(client)
    arguments = ["mcp", "-c", collection, "--about", "a sailor's manual"]
    command = StdioServerParameters(command=CLSI, args=arguments, env=environment(CLSI_URL=server.url))

    async def converse():
        async with Client(command) as assistant:

            async def call(tool, fails=False, **arguments):
                result = await assistant.call_tool(tool, arguments)
                assert result.is_error == fails, result
                return result.content[0].text

            tools = (await assistant.list_tools()).tools
            assert [tool.name for tool in tools] == ["search", "get_document", "topics"]
            assert all("a sailor's manual" in tool.description for tool in tools)

            found = await call("search", query="moon", limit=1)
            (hit,) = json.loads(found)["hits"]
            assert (hit["id"], hit["fields"]["title"]) == (LONG["id"], "Tides")
            assert "The moon pulls the tides." in hit["passages"][0] and len(found) < 2000

            parts = [await call("get_document", id=hit["id"], start=start) for start in (0, 16_000, 32_000)]
            assert "start=16000" in parts[0]
            assert json.loads("".join(part.partition("\n")[0] for part in parts)) == LONG

            topic = json.loads(await call("topics", count=3))["topics"][0]
            assert json.loads(await call("search", query="", topic=topic["id"]))["total"] == topic["size"]

            assert "position" in await call("search", fails=True, query="moon", filter="year >")
            assert "no document" in await call("get_document", fails=True, id=7)

    asyncio.run(converse())
