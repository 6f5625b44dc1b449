add_layer(support version nlohmann_json::nlohmann_json Threads::Threads
  $<IF:$<BOOL:${OPENKERNEL_PORTABLE}>,fmt::fmt-header-only,fmt::fmt>)
