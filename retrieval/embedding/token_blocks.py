"""The blocks of a transformer that is pooled by its class token, taken apart around their attention."""

from typing import Any

import torch
from timm.layers import Attention, apply_rot_embed_cat
from timm.models.eva import Eva, EvaAttention, EvaBlock
from timm.models.vision_transformer import Block, VisionTransformer
from torch.nn import functional

_KINDS = {VisionTransformer: (Block, Attention), Eva: (EvaBlock, EvaAttention)}


def is_plain_vit(module: Any) -> bool:
    """Whether its vector is a class token that has passed through ordinary blocks, as in DINOv2, DINOv3 and CLIP."""
    return (
        type(module) in _KINDS
        and module.global_pool == "token"
        and module.cls_token is not None
        and not getattr(module, "rope_mixed", False)
        and all(
            (type(block), type(block.attn)) == _KINDS[type(module)] and getattr(block.attn, "gate", None) is None
            for block in module.blocks
        )
    )


def input_tokens(module: Any, images: Any) -> tuple[Any, Any]:
    """The tokens that enter the first block, and the rotary position embedding if the model has one."""
    embedded = module._pos_embed(module.patch_embed(images))
    tokens, rope = embedded if isinstance(module, Eva) else (embedded, None)
    return module.norm_pre(tokens), rope


def qkv(block: Any, tokens: Any, rope: Any = None) -> tuple[Any, Any, Any]:
    """Queries, keys and values, each of shape (images, heads, tokens, head dimensions)."""
    attention = block.attn
    joined = _qkv_projection(attention, block.norm1(tokens)).unflatten(-1, (3, attention.num_heads, attention.head_dim))
    queries, keys, values = joined.permute(2, 0, 3, 1, 4).unbind(0)
    queries, keys = attention.q_norm(queries), attention.k_norm(keys)
    if rope is None:
        return queries, keys, values
    return _with_rope(attention, queries, rope), _with_rope(attention, keys, rope), values


def after_attention(block: Any, tokens: Any, attended: Any) -> Any:
    """The rest of a block: the output projection, the MLP and both residual connections."""
    tokens = tokens + _layer_scale(block, 1, block.attn.proj(block.attn.norm(attended.transpose(1, 2).flatten(2))))
    return tokens + _layer_scale(block, 2, block.mlp(block.norm2(tokens)))


def _qkv_projection(attention: Any, tokens: Any) -> Any:
    if attention.qkv is None:
        return torch.cat([layer(tokens) for layer in (attention.q_proj, attention.k_proj, attention.v_proj)], dim=-1)
    if getattr(attention, "q_bias", None) is None:
        return attention.qkv(tokens)
    bias = torch.cat([attention.q_bias, attention.k_bias, attention.v_bias])
    return functional.linear(tokens, attention.qkv.weight, bias)


def _with_rope(attention: Any, by_head: Any, rope: Any) -> Any:
    """The class token and registers have no position, so a window's own token can read any tile's keys."""
    first = attention.num_prefix_tokens
    patches = apply_rot_embed_cat(by_head[:, :, first:], rope, half=getattr(attention, "rotate_half", False))
    return torch.cat([by_head[:, :, :first], patches.type_as(by_head)], dim=2)


def _layer_scale(block: Any, branch: int, residual: Any) -> Any:
    if isinstance(block, Block):
        return getattr(block, f"ls{branch}")(residual)
    return residual if (scale := getattr(block, f"gamma_{branch}")) is None else scale * residual
