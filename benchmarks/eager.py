"""The example models in eager PyTorch, as a peer to time against.

Each function takes the first argument of its @forward and an iterator over the others.
"""

import torch
import torch.nn.functional as F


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
