// DINOv2 weights as timm, Hugging Face's transformers and its authors save them.
#pragma once

#include "ccnn/io/backbones/kind.hpp"
#include "ccnn/models/detail/vision_transformer.hpp"

namespace ccnn::detail {

struct Dinov2Backbone {
  static constexpr Index patch = detail::PatchOptions().patch;

  static BackboneInfo info() {
    return {.name = "dinov2",
            .summary = "DINOv2 small or base",
            .size = 224,
            .least_size = patch,
            .layer = "norm",
            .first_key = "cls_token",
            .key_of = key_of,
            .unused_keys = {"mask_token", "head.", "classifier.", "dino_head.", "ibot_head."},
            .usual_key = [](std::string const& key) { return unchunked(from_transformers(key)); },
            .pieces_of = pieces_of,
            .inner_parameters = {"weight", "cls_token", "pos_embed", "patch_embed.proj.weight",
                                 "norm1.weight", "attn.qkv.weight", "attn.proj.weight", "ls1.gamma",
                                 "norm2.weight", "mlp.fc1.weight", "mlp.fc2.weight", "ls2.gamma"},
            .size_step = patch,
            .crop = 224.0 / 256,
            .has_class_token = true,
            .can_finetune = false,
            .takes_mirror_images = false};
  }

  template <Backend B, Real T>
  static Sequential<B, T> build(BackboneRequest const& request) {
    return detail::vision_transformer<B, T>(shape_in(*request.file));
  }

  static detail::TransformerShape shape_in(SafetensorsFile const& file) {
    auto const& filters = file.entry("patch_embed.proj.weight").shape;
    auto const& positions = file.entry("pos_embed").shape;
    auto const require_supported = [&](bool holds, auto const&... cause) {
      require_of_file(holds, file.path(), cause...,
                      "; of the vision transformers, only DINOv2 without registers can be read; "
                      "for another, save its tokens as an npy file and train on that");
    };
    require_supported(!file.has("reg_token") && !file.has("register_tokens"),
                      "it has register tokens");
    require_supported(filters.size() == 4 && filters[0] % 64 == 0 && filters[3] == patch,
                      "its patch filters have shape ", shape_text(filters),
                      ", not (a multiple of 64, 3, ", patch, ", ", patch, ')');
    require_supported(positions.size() == 3, "its positions have shape ", shape_text(positions));
    require_supported(has_prefix(file, "blocks.0.ls1."),
                      "its first block has no layer scale, \"blocks.0.ls1.gamma\"");
    detail::TransformerShape shape{
        {.channels = filters[0],
         .grid = std::llround(std::sqrt(static_cast<double>(positions[1])))},
        1};
    while (has_prefix(file, text("blocks.", shape.blocks, '.'))) ++shape.blocks;
    // A damaged header must not make us allocate a huge network.
    double const values =
        static_cast<double>(filters[0]) *
        (12.0 * shape.blocks * static_cast<double>(filters[0]) + static_cast<double>(positions[1]));
    require_of_file(values <= static_cast<double>(file.bytes()), file.path(),
                    "the file is too small for ", shape.blocks, " blocks of ", filters[0],
                    " channels");
    return shape;
  }

  /// "block1.norm1.bias" is "blocks.0.norm1.bias" in the file, and "tokens.pos_embed" "pos_embed".
  static std::string key_of(std::string const& name, SafetensorsFile const& /*file*/) {
    std::size_t const dot = name.find('.');
    if (name.starts_with("tokens.")) return name.substr(dot + 1);
    if (!name.starts_with("block")) return name;
    return text("blocks.", std::stoi(name.substr(5)) - 1, name.substr(dot));
  }

  /// transformers keeps the queries', keys' and values' weights apart.
  static std::vector<std::string> pieces_of(std::string const& key) {
    std::size_t const at = key.find("qkv.");
    if (at == std::string::npos) return {};
    auto const piece = [&](char const* name) { return std::string(key).replace(at, 3, name); };
    return {piece("query"), piece("key"), piece("value")};
  }

  /// The authors' training code groups the blocks in chunks, and numbers them straight through: the
  /// block "blocks.1.3." of the second chunk is "blocks.3.".
  static std::string unchunked(std::string key) {
    constexpr std::string_view start = "blocks.";
    constexpr char const* digits = "0123456789";
    if (!key.starts_with(start)) return key;
    std::size_t const dot = key.find_first_not_of(digits, start.size());
    if (dot != std::string::npos && key.find_first_of(digits, dot) == dot + 1)
      key.erase(start.size(), dot + 1 - start.size());
    return key;
  }

  /// The names of transformers 4, and those of 5, whose attention has "q_proj" to "o_proj".
  static std::string from_transformers(std::string const& given) {
    std::string key = '^' + given;
    for (auto const& [theirs, usual] :
         {std::pair<std::string_view, char const*>{"^embeddings.", "^"},
          {"^patch_embeddings.projection.", "^patch_embed.proj."},
          {"^position_embeddings", "^pos_embed"},
          {"^layernorm.", "^norm."},
          {"^encoder.layer.", "^blocks."},
          {".attention.attention.", ".attn."},
          {".attention.output.dense.", ".attn.proj."},
          {".attention.q_proj.", ".attn.query."},
          {".attention.k_proj.", ".attn.key."},
          {".attention.v_proj.", ".attn.value."},
          {".attention.o_proj.", ".attn.proj."},
          {".layer_scale1.lambda1", ".ls1.gamma"},
          {".layer_scale2.lambda1", ".ls2.gamma"}}) {
      if (auto const at = key.find(theirs); at != std::string::npos)
        key.replace(at, theirs.size(), usual);
    }
    return key.substr(1);
  }
};

}  // namespace ccnn::detail
