"""A mock model in the three vendors' protocols. Asked to "make the edit", it has the agent run COMMAND, and then says DONE."""

import json
import subprocess

from registries import fixed

PROMPT = "make the edit"
COMMAND = "echo edited >>notes.txt && git commit -qam Edited && env >~/seen-env && echo committed"
DONE = "All-finished"


def stream(handler, items):
    lines = [(f"event: {item['type']}\n" if "type" in item else "") + f"data: {json.dumps(item)}\n\n" for item in items]
    handler.reply("".join(lines), Content_Type="text/event-stream")


def read(handler, tool_names):
    """The request, and the shell tool to call, if it is time for that."""
    body = b"".join(handler.pieces())
    text = (subprocess.check_output(["zstd", "-d"], input=body) if handler.headers["Content-Encoding"] == "zstd" else body).decode()
    offered = [name for name in tool_names if f'"name":"{name}"' in text.replace('": "', '":"')]
    return json.loads(text), offered[0] if offered and PROMPT in text and "git commit -qam" not in text else None


def anthropic(handler):
    request, tool = read(handler, ["Bash", "bash"])
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage}
    if not request.get("stream"):
        whole = {**message, **usage, "content": [{"type": "text", "text": DONE}], "stop_reason": "end_turn"}
        return handler.reply(json.dumps(whole), Content_Type="application/json")
    block, delta = (({"type": "tool_use", "id": "toolu_1", "name": tool, "input": {}},
                     {"type": "input_json_delta", "partial_json": json.dumps({"command": COMMAND, "description": "Edit"})})
                    if tool else ({"type": "text", "text": ""}, {"type": "text_delta", "text": DONE}))
    stream(handler, [{"type": "message_start", "message": message}, {"type": "content_block_start", "index": 0, "content_block": block},
                     {"type": "content_block_delta", "index": 0, "delta": delta}, {"type": "content_block_stop", "index": 0},
                     {"type": "message_delta", "delta": {"stop_reason": "tool_use" if tool else "end_turn"}, "usage": usage},
                     {"type": "message_stop"}])


def openai(handler):
    if handler.command != "POST":  # a WebSocket, which Codex tries first
        return fixed("", 426)(handler)
    request, tool = read(handler, ["exec_command", "exec"])
    item = {"type": "message", "role": "assistant", "id": "msg_1", "content": [{"type": "output_text", "text": DONE}]}
    if tool == "exec":
        item = {"type": "custom_tool_call", "call_id": "call_1", "name": tool, "input": f"text(await tools.exec_command({json.dumps({'cmd': COMMAND})}))"}
    elif tool:
        item = {"type": "function_call", "call_id": "call_1", "name": tool, "arguments": json.dumps({"cmd": COMMAND})}
    stream(handler, [{"type": "response.created", "response": {"id": "resp_1"}}, {"type": "response.output_item.done", "item": item},
                     {"type": "response.completed", "response": {"id": "resp_1"}}])


def google(handler):
    """A subscription's API wraps each response."""
    request, tool = read(handler, ["run_shell_command"])
    part = {"functionCall": {"name": tool, "args": {"command": COMMAND}}} if tool else {"text": DONE}
    if "stream" not in handler.path:  # it asks which model should answer
        part = {"text": json.dumps({"complexity_reasoning": "", "complexity_score": 1, "reasoning": "", "model_choice": "flash", "next_speaker": "user"})}
    answer = {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "totalTokens": 1}
    answer = {"response": answer} if "v1internal" in handler.path else answer
    if "stream" in handler.path:
        stream(handler, [answer])
    else:
        handler.reply(json.dumps(answer), Content_Type="application/json")


ROUTES = {"/v1/messages": anthropic, "/v1/responses": openai, "/backend-api/codex/responses": openai, "/v1beta/models/": google,
          "/v1internal:streamGenerateContent": google, "/v1internal:generateContent": google}
