"""The example models in eager PyTorch, as a peer to time against.

Each function takes the first argument of its @forward and an iterator over the others.
"""

import torch
import torch.nn.functional as F  # noqa: N812


def take(params, count):
    return [next(params) for _ in range(count)]


def linear(x, params):
    return F.linear(x, *take(params, 2))


def conv_bn(x, params, stride=1, groups=1):
    weight = next(params)
    return F.batch_norm(
        F.conv2d(x, weight, None, stride, weight.shape[-1] // 2, 1, groups), *take(params, 4)
    )


def mlp(x, params):
    return linear(F.relu(linear(F.relu(linear(x, params)), params)), params)


def resnet18(x, params):
    x = F.max_pool2d(F.relu(conv_bn(x, params, 2)), 3, 2, 1)
    for stride in (1, 1, 2, 1, 2, 1, 2, 1):
        y = conv_bn(F.relu(conv_bn(x, params, stride)), params)
        x = F.relu(y + (conv_bn(x, params, stride) if stride > 1 else x))
    return linear(F.adaptive_avg_pool2d(x, 1).flatten(1), params)


def bert_layer(x, params):
    mask = next(params)
    q, k, v = (linear(x, params).view(1, 128, 12, 64).transpose(1, 2) for _ in range(3))
    attended = torch.softmax(q @ k.transpose(-1, -2) / 8.0 + mask, -1) @ v
    x = x + linear(attended.transpose(1, 2).reshape(1, 128, 768), params)
    x = F.layer_norm(x, (768,), *take(params, 2), eps=1e-12)
    x = x + linear(F.gelu(linear(x, params)), params)
    return F.layer_norm(x, (768,), *take(params, 2), eps=1e-12)


def dynamic_batch(x, params):
    x = F.layer_norm(linear(x, params), (512,), *take(params, 2))
    return F.log_softmax(linear(torch.tanh(x), params), -1)


def embedding_argmax(ids, params):
    logits = linear(F.embedding(ids, next(params)) + next(params), params)
    return logits.argmax(-1), logits.amax(-1)


def lstm_scan(xs, params):
    h, c, wx, wh, bias = params
    states = []
    for x in xs:
        i, f, g, o = (x @ wx + h @ wh + bias).chunk(4, -1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        states.append(h)
    return torch.stack(states), c


def squeeze_excite(x, params):
    scale = F.relu(F.conv2d(F.adaptive_avg_pool2d(x, 1), *take(params, 2)))
    return x * F.hardsigmoid(F.conv2d(scale, *take(params, 2)))


def inverted_residual(x, params, stride, activation, excite=False):
    y = activation(conv_bn(x, params))
    y = activation(conv_bn(y, params, stride, groups=y.shape[1]))
    y = conv_bn(squeeze_excite(y, params) if excite else y, params)
    return x + y if x.shape == y.shape else y


def mobilenet_block(x, params):
    for stride in (2, 1):
        x = inverted_residual(x, params, stride, F.relu6)
    for stride in (2, 1):
        x = inverted_residual(x, params, stride, F.hardswish, excite=True)
    return x


def rms_norm(x, params):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5) * next(params)


def rotary(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat((-second, first), -1) * sin


def llama_block(x, params):
    cos, sin = take(params, 2)
    y = rms_norm(x, params)
    q, k, v = (F.linear(y, next(params)).view(1, 128, -1, 64).transpose(1, 2) for _ in range(3))
    q, k = rotary(q, cos, sin), rotary(k, cos, sin)
    attended = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
    x = x + F.linear(attended.transpose(1, 2).reshape(1, 128, 1024), next(params))
    y = rms_norm(x, params)
    gate, up, down = take(params, 3)
    return x + F.linear(F.silu(F.linear(y, gate)) * F.linear(y, up), down)
