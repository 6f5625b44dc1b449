add_layer(codegen compiler)
embed_folder(codegen src/codegen/cuda_library)
