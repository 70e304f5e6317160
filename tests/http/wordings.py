# ruff: noqa: E501, RUF001
"""How providers word each kind of failure, as `status | code | message`. The kinds are model-labelled.

Most are vendors' messages, shortened. The rest vary those, as an unknown vendor might. A status of
`-` is an error inside a stream.
"""

_TABLES = {
    "context-length": """
400 | context_length_exceeded | Your input exceeds the context window of this model.
-   | context_length_exceeded | Please adjust your input and try again.
400 | | Input tokens exceed the configured limit of 272000 tokens.
400 | string_above_max_length | Invalid 'messages[1].content': string too long. Expected a string with maximum length 10485760
400 | invalid_request_error | input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000
413 | request_too_large | Request exceeds the maximum size
413 | | 413 Request Entity Too Large
400 | ValidationException | Input is too long for requested model.
400 | ValidationException | Too many input tokens. Max input tokens: 8192, request input token count: 9000
400 | ValidationException | Malformed input request: #/prompt: expected maxLength: 42000, actual: 51234
400 | ValidationException | too many total text bytes: 9500000 > 9000000
400 | INVALID_ARGUMENT | Unable to submit request because the input token count is 1300000 but model only supports up to 1048576.
400 | INVALID_ARGUMENT | Request payload size exceeds the limit: 20971520 bytes.
400 | | This model's maximum prompt length is 131072 but the request contains 537812 tokens.
400 | | Please reduce the length of the messages or completion.
400 | | This endpoint's maximum context length is 8192 tokens. However, you requested about 9000 tokens
400 | | Input length 131393 exceeds the maximum allowed input length of 131040 tokens.
400 | | The input (40000 tokens) is longer than the model's context length (32768 tokens).
400 | | Requested token count exceeds the model's maximum context length of 131072 tokens
400 | | Input length (265330) exceeds model's maximum context length (262144).
400 | | The decoder prompt (length 9000) is longer than the maximum model length of 8192.
400 | | You passed 9000 input tokens and requested 10 output tokens. However, the model's context length is only 8192 tokens
400 | | max_tokens must be at least 1, got -512.
400 | | The number of tokens to keep from the initial prompt is greater than the context length
400 | | Trying to keep the first 9000 tokens when context the overflows. However, the model is loaded with context length of only 4096 tokens
-   | | Reached context length of 4096 tokens, but this model does not currently support mid-generation context overflow
500 | server_error | Context size has been exceeded.
500 | server_error | input is too large to process. increase the physical batch size
400 | model_max_prompt_tokens_exceeded | prompt token count of 130000 exceeds the limit of 128000
413 | tokens_limit_reached | Request body too large for gpt-4o model. Max size: 8000 tokens.
400 | | invalid params, context window exceeds limit (2013)
400 | | Invalid request: Your request exceeded model token limit: 262144
400 | | Prompt has 9,000 tokens, but the configured context size is 8,192 tokens
400 | | Prompt contains 40000 tokens and 0 draft tokens, too large for model with 32768 maximum context length
400 | 1261 | Prompt exceeds max length
400 | 1261 | Prompt 超长
400 | | 输入内容超过最大长度限制
400 | invalid_parameter_error | Range of input length should be [1, 30720]
400 | InvalidParameter | Total tokens of image and text exceed max message tokens.
400 | | Current length is 9000 while limit is 8192
400 | | too many tokens: total number of tokens in the prompt cannot exceed 4081 - received 5000.
400 | | too many tokens: size limit exceeded by 1200 tokens.
422 | validation | Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000 `inputs` tokens
422 | validation | Input validation error: `inputs` must have less than 1024 tokens. Given: 2000
400 | | The prompt is too long: 140000, model maximum context length: 131071
400 | | Input too long: 9000 input tokens, limit is 8192 for this model
400 | | Input text length should not exceed 5000 characters
413 | 5021 | The estimated number of input and maximum output tokens (30000) exceeded this model context window limit (24000).
400 | 20015 | length of prompt_tokens (40000) must be less than max_seq_len (32768).
400 | | the number of input tokens 9000 cannot exceed the total tokens limit 8192 for this model
400 | | the input length exceeds the context length
400 | | litellm.ContextWindowExceededError: the call is too big
400 | | Input token length too long
-   | | model_context_window_exceeded
400 | | Your request has too many tokens for this model's context.
400 | INVALID_ARGUMENT | The input token count exceeds the maximum number of tokens allowed (1048576).
400 | BAD_REQUEST | prompt token count (9000) cannot exceed 8192. Please reduce the length of the prompt.
400 | | This model's maximum context length is 4097 tokens, however you requested 5000 tokens
400 | | Input is too long. Max input length is 4096
400 | | The request exceeds model context window
400 | | Prompt length + max_tokens exceeds the maximum sequence length of 4096
400 | | Prompt tokens too long
400 | | Input exceeds the maximum length of 32000 tokens
400 | | Request body exceeds the token limit of this model: 140000 > 131072 tokens
400 | | The conversation is too long for this model
400 | | This model supports a maximum of 8192 tokens. Your messages resulted in 9000 tokens.
400 | | Please reduce the length of messages
400 | ValidationException | The model returned the following errors: prompt is too long: 210000 tokens > 200000 maximum
400 | | 请求的token数超过模型限制
-   | | Prompt exceeds context window: 9000 tokens
400 | | n_keep (9000) >= n_ctx (4096). Try to load the model with a larger context length
400 | | Prompt is 11543 tokens but the model context window is 4096 tokens.
-   | | Requested tokens exceed context window of 512
400 | | Input exceeds the max input token limit
500 | | ollama: context length exceeded for llama3
400 | | total tokens exceeds the model's max of 4096
400 | | This model's maximum context length is 262144 tokens. However, you requested 0 output tokens and your prompt contains at least 262145 input tokens
400 | context_overflow | context_overflow
400 | | max tokens of 200000 exceeded
400 | INVALID_INPUT | The user message is too long. Send a short message or decrease property min_new_tokens
400 | | input length and max_tokens exceed context limit: 86888 + 119866 > 204648, decrease input length or max_tokens and try again
400 | | input length exceeds the maximum
""",
    "quota": """
429 | insufficient_quota | You exceeded your current quota, please check your plan and billing details.
-   | insufficient_quota | You exceeded your current quota, please check your plan and billing details.
429 | | You exceeded your current quota, please check your plan and billing details.
400 | billing_hard_limit_reached | Billing hard limit has been reached
429 | billing_not_active | Your account is not active, please check your billing details on our website.
429 | usage_limit_reached | The usage limit has been reached
-   | usage_not_included | Upgrade your plan.
400 | invalid_request_error | Your credit balance is too low to access the Anthropic API.
400 | invalid_request_error | You have reached your specified API usage limits. You will regain access on 2026-01-01 at 00:00 UTC.
429 | rate_limit_error | You're out of extra usage. Add more and keep going.
-   | billing_error | There is a problem with your payment.
429 | RESOURCE_EXHAUSTED | Your prepayment credits are depleted.
429 | RESOURCE_EXHAUSTED | Your project has exceeded its monthly spending cap.
429 | RESOURCE_EXHAUSTED | Quota exceeded for quota metric 'Requests' and limit 'Requests per day per user'
429 | RESOURCE_EXHAUSTED | Quota exceeded for metric: generate_content_free_tier_requests, limit: 0
403 | PERMISSION_DENIED | This API method requires billing to be enabled.
429 | ThrottlingException | Too many tokens per day, please wait before trying again.
403 | AccessDeniedException | Model access is denied due to INVALID_PAYMENT_INSTRUMENT: A valid payment instrument must be provided.
402 | | Insufficient Balance
-   | 402 | This request requires more credits, or fewer max_tokens.
403 | | Key limit exceeded (total limit).
429 | | Rate limit exceeded: free-models-per-day. Add 10 credits to unlock 1000 free model requests per day
429 | | Your team has either used all available credits or reached its monthly spending limit.
403 | | Your newly created team doesn't have any credits yet.
429 | | subscription:free-usage-exhausted
429 | exceeded_current_quota_error | Your account is suspended, please check your plan and billing details
429 | | You've reached kimi monthly usage limit for this billing cycle.
429 | 1113 | Insufficient balance or no resource package. Please recharge.
429 | 1113 | 余额不足或无可用资源包,请充值。
429 | 1308 | Usage limit reached for 5 hour. Your limit will reset at 2026-01-01 10:00:00
429 | 1310 | Weekly/Monthly Limit Exhausted.
429 | 1304 | Daily call limit for this API reached.
400 | Arrearage | Access denied, please make sure your account is in good standing.
403 | AllocationQuota.FreeTierOnly | The free tier of the model has been exhausted.
403 | AccountOverdueError | The request failed because your account has an overdue balance.
403 | 30001 | Sorry, your account balance is insufficient
403 | insufficient_user_quota | 用户额度不足
401 | | 该令牌额度已用尽
401 | insufficient_quota | You exceeded your current quota
429 | token_quota_exceeded | Tokens per day limit exceeded - too many tokens processed.
429 | | You are using a Trial key, which is limited to 1000 API calls / month.
429 | 3036 | You have used up your daily free allocation of 10,000 neurons.
429 | | you have reached your weekly usage limit, upgrade for higher limits
429 | | Subscription quota exceeded. You can continue using free models.
429 | | All accounts have exhausted their quota
429 | terminal_quota_exhausted | No more.
400 | budget_exceeded | Budget has been exceeded! Current cost: 10.1, Max budget: 10.0
400 | | ExceededBudget: User=u1 over budget. Spend=11.0, Budget=10.0
403 | token_quota_reached | Request of 1 token(s) from quota was rejected
412 | | Account is suspended, possibly due to reaching the monthly spending limit or failure to pay past invoices.
403 | NOT_ENOUGH_BALANCE | not enough balance
403 | | You have run out of funds.
429 | | You have no usable credits.
401 | CreditsError | No payment method.
403 | | Insufficient USD or Diem balance to complete request.
429 | | Your credits have been exhausted.
403 | | Your account has insufficient funds. Please top up.
429 | rate_limit_error | Extra usage is required for long context requests.
429 | | You have exceeded your daily request quota.
429 | | You've reached your free tier limit. Upgrade your plan.
403 | | Your trial credits have expired.
429 | quota_exceeded | You have no quota
429 | | Individual quota reached. Contact your administrator to enable overages.
429 | member_spend_cap_exceeded | Ask your admin.
429 | credit_balance_exhausted | You have no credits remaining.
429 | SetLimitExceeded | Your account has reached the set inference limit for the model, and the model service has been paused.
400 | | You need positive balance to do inference. Please add balance manually or setup top-up
429 | | Weekly usage limit reached. Resets in 6hr 29min.
429 | | Free usage exceeded, subscribe to Go
403 | insufficient_user_quota | Your account balance is insufficient. Please recharge your account to continue using the API.
403 | | local:insufficient_quota
403 | | You have run out of credits
403 | | You need a Grok subscription
-   | | You're out of usage credits. Run /usage-credits to keep using it or /model to switch models.
-   | | You've used up your points for this model.
429 | | hard billing limit
429 | QUOTA_EXHAUSTED | You have exhausted your capacity on this model. Your quota will reset after 2h1m1s.
-   | | You have exceeded your premium request allowance. We have automatically switched you to GPT-4.1 which is included with your plan.
429 | | You've hit your limit · resets 8pm (America/New_York)
429 | rate_limit_error | usage limit exceeded, 5-hour usage limit reached for Token Plan Starter (0/0 used), resets at 2026-05-15T15:00:00Z (2056)
402 | MONTHLY_REQUEST_COUNT | You have reached the limit.
400 | | litellm.BadRequestError: AnthropicException - b'{"type":"error","error":{"type":"invalid_request_error","message":"You have reached your specified API usage limits. You will regain access on 2026-09-01 at 00:00 UTC."}}'. Received Model Group=claude-haiku-4-5
""",
    "rate-limit": """
429 | rate_limit_exceeded | Rate limit reached for gpt-4o on tokens per min (TPM): Limit 30000, Used 29000. Add a payment method to raise it.
-   | rate_limit_exceeded | Slow down.
429 | rate_limit_exceeded | Rate limit reached for model `llama` on tokens per day (TPD): Limit 100000. Please try again in 7m12.5s.
413 | rate_limit_exceeded | Request too large for model `llama` on tokens per minute (TPM): Limit 6000, Requested 9000, please reduce your message size
429 | rate_limit_error | This request would exceed the rate limit of 20,000 input tokens per minute. Please reduce the prompt length or the maximum tokens requested.
429 | rate_limit_error | This request would exceed your account's rate limit. Please try again later.
429 | rate_limit_error | Number of concurrent connections has exceeded your rate limit.
429 | 429 | Requests have exceeded token rate limit of your current OpenAI S0 pricing tier. Please retry after 6 seconds.
429 | RateLimitReached | Rate limit of 10 per 60s exceeded for UserByModelByMinute.
429 | RESOURCE_EXHAUSTED | Resource has been exhausted (e.g. check quota).
429 | RESOURCE_EXHAUSTED | You exceeded your current quota, please check your plan and billing details. Please retry in 36.5s.
429 | RESOURCE_EXHAUSTED | Quota exceeded for aiplatform.googleapis.com/generate_content_requests_per_minute_per_project_per_base_model
429 | RESOURCE_EXHAUSTED | You have exhausted your capacity on this model. Your quota will reset after 2s.
429 | ThrottlingException | Too many tokens, please wait before trying again.
-   | throttlingException | Too many tokens
429 | | Too many tokens
429 | | Token limit exceeded, try again shortly
429 | token_quota_exceeded | Tokens per minute limit exceeded - too many tokens processed.
429 | request_quota_exceeded | Requests per hour limit exceeded - too many requests sent.
429 | | some/model:free is temporarily rate-limited upstream. Please retry shortly, or add your own key to accumulate your rate limits
429 | | You are using a Trial key, which is limited to 10 API calls / minute.
429 | REQUEST_LIMIT_EXCEEDED | Exceeded workspace input tokens per minute rate limit
429 | rate_limit_reached_error | Your account reached max organization concurrency: 1, please try again after 1 seconds
429 | rate_limit_reached_error | Your account reached organization max RPM: 3. Recharge to raise it.
429 | 1302 | High concurrency usage of this API, please reduce concurrency
-   | 1302 | 您当前使用该API的并发数过高，请降低并发
-   | 1303 | 请求过于频繁，请稍后再试
-   | Throttling.RateQuota | Requests rate limit exceeded, please try again later.
429 | Throttling.AllocationQuota | Allocated quota exceeded, please increase your quota limit.
-   | 18 | Open api qps request limit reached
429 | | Rate limit exceeded for api_key: abc. Limit type: requests. Current limit: 10
429 | | No deployments available for selected model, Try again in 5 seconds.
429 | | Request was throttled. Your rate limit is reduced while you have less than $5.0 in credit.
429 | | Concurrency quota exceeded
429 | | Slow down, you are sending requests too fast.
-   | too_many_requests | Too Many Requests
429 | user_global_rate_limited | Sorry, you've exceeded your rate limits. Please review our Terms of Service.
429 | | Requests rate limit exceeded
429 | | You have reached the rate limit for your tier. Buy more credits to raise your tier.
429 | | Rate limit exceeded. Your usage limit is 60 requests in 60 seconds.
429 | model_cooldown | All credentials for this model are cooling down
-   | 429 | Provider returned error
-   | | usage limit exceeded, try again in 5 minutes
429 | | Rate limit reached for default-gpt-3.5-turbo on requests per min. Limit: 3 / min. Please try again in 20s. Please add a payment method to your account to increase your rate limit.
429 | rate_limit_reached_error | max request per minute reached: 3, please try again after 1 seconds
429 | rate_limit_exceeded | Rate limit exceeded for images per minute in organization org-A. Limit: 0/1min.
429 | | Rate limit exceeded. See https://example.test/billing/usage-limits
429 | | Too many requests. Add a payment method to increase your limits.
429 | | Rate limit exceeded: free plan users are limited. Top up to lift it.
429 | | Your plan's rate limit has been reached
429 | | Token usage rate limit exceeded
""",
    "overloaded": """
529 | overloaded_error | Overloaded
-   | overloaded_error | Overloaded
-   | server_is_overloaded | Our servers are currently overloaded. Please try again later.
429 | engine_overloaded_error | The engine is currently overloaded, please try again later
503 | UNAVAILABLE | This model is currently experiencing high demand.
-   | UNAVAILABLE | Try later.
429 | RESOURCE_EXHAUSTED | Unable to submit request because the service is temporarily out of capacity.
429 | RESOURCE_EXHAUSTED | No capacity available for model gemini-3-pro on the server
-   | serviceUnavailableException | Bedrock is unable to process your request.
429 | ModelNotReadyException | Model is not ready for inference.
429 | service_tier_capacity_exceeded | Service tier capacity exceeded for this model.
498 | capacity_exceeded | Flex tier capacity exceeded.
429 | queue_exceeded | We're experiencing high traffic right now! Please try again soon.
503 | | server busy, please try again.  maximum pending requests exceeded
503 | unavailable_error | Loading model
503 | | 503 Service Temporarily Unavailable
429 | 1305 | The service may be temporarily overloaded, please try again later
429 | 1305 | 该模型当前访问量过大，请您稍后再试
429 | | 当前分组上游负载已饱和，请稍后再试
429 | 3040 | Capacity temporarily exceeded, please try again.
429 | | Model busy, retry later
500 | | The model is currently at capacity due to high demand.
-   | | 系统繁忙，请稍后重试
503 | | no healthy upstream
503 | slow_down | Slow Down
500 | api_error | Overloaded
429 | | Too much traffic for this model right now, the server is too busy.
-   | 503 | Provider returned error
-   | | Model is overloaded
400 | invalid_request_error | Selected model is at capacity. Please try a different model.
-   | | ResourceExhausted: Worker local total request limit reached (32/32)
429 | MODEL_CAPACITY_EXHAUSTED | No capacity available for model gemini-3-pro-image on the server
-   | server_error | server overloaded
""",
    "auth": """
401 | invalid_api_key | Incorrect API key provided: sk-abc***xyz.
401 | | No auth credentials found
401 | | User not found.
403 | permission_error | Your API key does not have permission to use the specified resource.
-   | authentication_error | invalid x-api-key
400 | INVALID_ARGUMENT | API key not valid. Please pass a valid API key.
400 | INVALID_ARGUMENT | API key expired. Please renew the API key.
400 | | Incorrect API key provided: xa***bc.
403 | PERMISSION_DENIED | Your API key was reported as leaked.
401 | UNAUTHENTICATED | Request had invalid authentication credentials.
403 | UnrecognizedClientException | The security token included in the request is invalid.
403 | AccessDeniedException | You don't have access to the model with the specified model ID.
401 | 401 | Access denied due to invalid subscription key or wrong API endpoint.
400 | | Authorization header is badly formatted
400 | | Authorization header is correct, but the token seems invalid
-   | 1004 | login fail: Please carry the API secret key in the 'Authorization' field
-   | 1002 | Invalid Authentication Token
-   | 1003 | Authentication Token expired, please regenerate/obtain
-   | | invalid api token
401 | | Your free trial has expired or this key was revoked for too many requests. Invalid API key.
400 | | Invalid token
400 | | No API key provided.
403 | | Forbidden
-   | | API key has been revoked
400 | | Missing bearer or basic authentication in header
400 | InvalidApiKey | The key is no good.
-   | 401 | Provider returned error
403 | | Your key has insufficient permissions. Missing scopes: model.request
401 | | Could not parse your authentication token. Please try signing in again.
401 | token_expired | Provided authentication token is expired. Please try signing in again.
""",
    "other": """
500 | server_error | The server had an error while processing your request.
-   | api_error | Internal server error
502 | | 502 Bad Gateway
504 | DEADLINE_EXCEEDED | Deadline expired before operation could complete.
404 | model_not_found | The model `gpt-9` does not exist or you do not have access to it.
404 | | model 'overloaded-7b' not found
400 | invalid_request_error | max_tokens: 100000 > 64000, which is the maximum allowed number of output tokens for this model
400 | invalid_value | max_tokens is too large: 50000. This model supports at most 16384 completion tokens
400 | | `max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is less than the `context_window` for this model
400 | | Invalid max_tokens value, the valid range of max_tokens is [1, 8192]
400 | ValidationException | The maximum tokens you requested exceeds the model limit of 4096.
400 | | `max_tokens` must be greater than `thinking.budget_tokens`.
400 | | max_tokens must be at least 1, got 0.
400 | string_above_max_length | Invalid 'user': string too long. Expected a string with maximum length 64
400 | string_above_max_length | Invalid 'input[3].call_id': string too long. Expected a string with maximum length 64
400 | array_above_max_length | Invalid 'tools': array too long. Expected an array with maximum length 128
400 | | messages.0.content.1.image.source.base64: image exceeds 5 MB maximum
400 | invalid_function_parameters | Invalid schema for function 'get_credit_limit': 'rate_limit' is not valid
400 | unknown_parameter | Unknown parameter: 'requests_per_minute'.
400 | | tools.0.input_schema.properties.overdue: Extra inputs are not permitted
400 | INVALID_ARGUMENT | * GenerateContentRequest.tools[0].function_declarations[0].parameters.properties[costPerDay].items: missing field.
400 | INVALID_ARGUMENT | Invalid JSON payload received. Unknown name "throttle": Cannot find field.
400 | tool_use_failed | tool call validation failed: parameters for tool check_rate_limit did not match schema
400 | invalid_image_url | Error while downloading the image: 403 access denied
400 | INVALID_ARGUMENT | Cannot fetch content from the provided URL: too many requests to that site
400 | content_filter | The response was filtered due to the prompt triggering the content management policy.
403 | 403 | The model requires moderation. Your input was flagged for "harassment".
403 | | Content violates usage guidelines.
400 | FAILED_PRECONDITION | User location is not supported for the API use.
500 | | model requires more system memory (9 GiB) than is available (4 GiB)
-   | | This model is unavailable in your region
400 | | Invalid token id 999999 in logit_bias
400 | | The number of images in the prompt exceeds the limit of 20
400 | | Invalid 'messages[0].name': string too long. Expected a string with maximum length 64
400 | | This model does not support concurrent tool calls
400 | | context_management: Extra inputs are not permitted
400 | | The compiled grammar is too large, which would cause performance issues.
400 | | thinking.budget_tokens: Input should be greater than or equal to 1024
400 | | Cached content is too small. total_token_count=100, min_total_token_count=1024
400 | | The requested max output tokens (100000) exceeds the maximum of 8192 tokens
500 | | failed to fetch the model: context deadline exceeded
-   | | context canceled
400 | | stop sequence is too long
400 | | input exceeds maximum file size
400 | invalid_request_error | messages.1.content.0: Invalid `signature` in `thinking` block
400 | invalid_request_error | messages.1.content.0.thinking.signature: Field required
-   | | Request timed out.
-   | | Streaming response failed
400 | | stream_options.include_usage is not supported
400 | | Unrecognized request argument supplied: usage
400 | | Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.
400 | | The thinking budget 0 is not supported by this model
400 | | Budget 0 is invalid. This model only works in thinking mode.
400 | | The thinking budget must not exceed 24576
400 | | thinking_budget is out of range; supported values are integers from 128 to 32768
400 | | Invalid schema: missing key "type"
400 | | Duplicate key found in JSON: required
400 | | Invalid prompt_cache_key: string too long
400 | | messages: at least one message is required
400 | | A maximum of 4 blocks with cache_control may be provided. Found 5.
400 | | messages.0.content.0.image.source.base64.data: At least one of the image dimensions exceed max allowed size: 8000 pixels
400 | | messages.1.content.0.tool_use.id: String should have at most 64 characters
400 | | Invalid 'messages[3].tool_calls': empty array. Expected an array with minimum length 1, but got an empty array instead.
400 | | Unexpected token < in JSON at position 0
400 | | An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'.
400 | | Please ensure that the number of function response parts is equal to the number of function call parts
400 | | Tool usage is not supported for this model
404 | | No endpoints found that support tool use. To learn more, visit https://openrouter.ai/docs/limits#usage
400 | | Invocation of model ID x with on-demand throughput isn't supported. Retry your request with the ID or ARN of an inference profile.
400 | | Could not finish the message because max_tokens or model output limit was reached. Please try again with higher max_tokens.
400 | | Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, but got 1 instead.
400 | | Range of max_tokens should be [1, 8192]
400 | | The long context beta is not yet available for this model.
400 | | top_p must be less than or equal to 1
400 | | Function call is missing a thought_signature in functionCall parts. This is required for tools to work correctly.
500 | | CUDA error: out of memory
500 | | error parsing tool call: invalid character '<' looking for beginning of value
504 | | The request took too long and exceeded the time limit
500 | | upstream connect error or disconnect/reset before headers. reset reason: overflow
400 | | Your organization must be verified to stream this model.
400 | | Invalid prompt: your prompt was flagged as potentially violating our usage policy.
400 | | Input data may contain inappropriate content.
404 | | The model gpt-4-32k has been deprecated
400 | | The model does not support long context caching of that size
400 | | Schema is too complex: exceeds the limit of 24 optional parameters
400 | | Bad request: rpc error: code = InvalidArgument desc = max_tokens (10000) cannot exceed 8192. Please reduce the length of max output tokens generated.
400 | | deepseek-r1t-chimera:free is not a valid model ID
400 | invalid_request_error | No tool call found for function call output with call_id call_fzgWZ1EPkpput9oVVXN0B3wB.
400 | | operation error Bedrock Runtime: InvokeModelWithResponseStream, https response error StatusCode: 400, ValidationException: messages: text content blocks must be non-empty
400 | | 供应商模型响应异常，请检查请求参数是否正确
400 | | Tool call id was  but must be a-z, A-Z, 0-9, with a length of 9.
400 | | Unexpected tool call id 4889b73de in tool results
404 | | Not Found
500 | server_error | The model produced output that does not match the expected peg-native format
""",
}


def wordings():
    """Each as its kind, status, code and message."""
    for kind, table in _TABLES.items():
        for line in table.strip().splitlines():
            status, code, message = (cell.strip() for cell in line.split("|"))
            yield kind, None if status == "-" else int(status), code or None, message
