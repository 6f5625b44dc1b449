BEGIN TRANSACTION;
CREATE TABLE events(
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, at TEXT NOT NULL,
    kind TEXT NOT NULL, text TEXT NOT NULL);
INSERT INTO "events" VALUES(4,2,'2026-12-25T16:41:17Z','progress','Run 2 has begun.');
INSERT INTO "events" VALUES(5,2,'2026-12-25T16:41:19Z','progress','Traced 4 operators. Compiling for NVIDIA H100 80GB HBM3.');
INSERT INTO "events" VALUES(6,2,'2026-12-25T16:41:19Z','progress','compiling 6 kernel variants for sm_90');
INSERT INTO "events" VALUES(7,4,'2026-12-25T16:41:28Z','progress','Run 4 has begun.');
INSERT INTO "events" VALUES(8,5,'2026-12-25T16:41:29Z','progress','Run 5 has begun.');
INSERT INTO "events" VALUES(9,4,'2026-12-25T16:41:30Z','progress','Traced 2 operators. Compiling for NVIDIA H100 80GB HBM3.');
INSERT INTO "events" VALUES(10,4,'2026-12-25T16:41:30Z','progress','compiling 3 kernel variants for sm_90');
INSERT INTO "events" VALUES(11,5,'2026-12-25T16:41:31Z','progress','Traced 3 operators. Compiling for NVIDIA H100 80GB HBM3.');
INSERT INTO "events" VALUES(12,5,'2026-12-25T16:41:31Z','progress','compiling 3 kernel variants for sm_90');
INSERT INTO "events" VALUES(133,2,'2026-12-25T16:42:30Z','experiment','{"number":1}');
INSERT INTO "events" VALUES(136,2,'2026-12-25T16:42:30Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":1,"failures":0,"misses":1,"best_ms":1.3930879831314087,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(137,2,'2026-12-25T16:42:30Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for native_batch_norm_legit_functional_add_relu","strategy":"fused kernels","group":"native_batch_norm_legit_functional_add_relu","origin":"compiler","priority":0.9974134833101904,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":1.332703948020935,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(138,2,'2026-12-25T16:42:30Z','intent','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(139,2,'2026-12-25T16:42:30Z','experiment','{"number":2}');
INSERT INTO "events" VALUES(141,2,'2026-12-25T16:42:30Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":2,"failures":0,"misses":2,"best_ms":0.42630401253700256,"best_experiment":2,"last_experiment":2}');
INSERT INTO "events" VALUES(142,2,'2026-12-25T16:42:30Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for native_batch_norm_legit_functional_add_relu","strategy":"fused kernels","group":"native_batch_norm_legit_functional_add_relu","origin":"compiler","priority":0.9917726823570413,"status":"open","attempts":2,"failures":0,"misses":0,"best_ms":0.4166080057621002,"best_experiment":2,"last_experiment":2}');
INSERT INTO "events" VALUES(143,2,'2026-12-25T16:42:30Z','experiment','{"number":3}');
INSERT INTO "events" VALUES(145,2,'2026-12-25T16:42:30Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":3,"failures":0,"misses":3,"best_ms":0.42630401253700256,"best_experiment":2,"last_experiment":3}');
INSERT INTO "events" VALUES(146,2,'2026-12-25T16:42:30Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for native_batch_norm_legit_functional_add_relu","strategy":"fused kernels","group":"native_batch_norm_legit_functional_add_relu","origin":"compiler","priority":0.9917726823570413,"status":"open","attempts":3,"failures":0,"misses":1,"best_ms":0.4166080057621002,"best_experiment":2,"last_experiment":3}');
INSERT INTO "events" VALUES(147,2,'2026-12-25T16:42:30Z','experiment','{"number":4}');
INSERT INTO "events" VALUES(149,2,'2026-12-25T16:42:30Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":4,"failures":0,"misses":4,"best_ms":0.3113600015640259,"best_experiment":4,"last_experiment":4}');
INSERT INTO "events" VALUES(150,2,'2026-12-25T16:42:30Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for native_batch_norm_legit_functional_add_relu","strategy":"fused kernels","group":"native_batch_norm_legit_functional_add_relu","origin":"compiler","priority":0.988647114617478,"status":"open","attempts":4,"failures":0,"misses":0,"best_ms":0.3009600043296814,"best_experiment":4,"last_experiment":4}');
INSERT INTO "events" VALUES(151,2,'2026-12-25T16:42:30Z','experiment','{"number":5}');
INSERT INTO "events" VALUES(153,2,'2026-12-25T16:42:30Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":5,"failures":0,"misses":5,"best_ms":0.2959359884262085,"best_experiment":5,"last_experiment":5}');
INSERT INTO "events" VALUES(154,2,'2026-12-25T16:42:30Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for native_batch_norm_legit_functional_add_relu","strategy":"fused kernels","group":"native_batch_norm_legit_functional_add_relu","origin":"compiler","priority":0.9879370037922954,"status":"done","attempts":5,"failures":0,"misses":0,"best_ms":0.28303998708724976,"best_experiment":5,"last_experiment":5}');
INSERT INTO "events" VALUES(155,2,'2026-12-25T16:42:30Z','baselines','{"eager_ms":0.7743359804153442,"compile_ms":null}');
INSERT INTO "events" VALUES(156,2,'2026-12-25T16:42:30Z','experiment','{"number":6}');
INSERT INTO "events" VALUES(158,2,'2026-12-25T16:42:30Z','intent','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":1,"failures":0,"misses":1,"best_ms":0.7743359804153442,"best_experiment":6,"last_experiment":6}');
INSERT INTO "events" VALUES(159,2,'2026-12-25T16:42:30Z','experiment','{"number":7}');
INSERT INTO "events" VALUES(161,2,'2026-12-25T16:42:30Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":6,"failures":0,"misses":0,"best_ms":0.2951039969921112,"best_experiment":7,"last_experiment":7}');
INSERT INTO "events" VALUES(162,2,'2026-12-25T16:42:30Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"done","attempts":6,"failures":0,"misses":0,"best_ms":0.2951039969921112,"best_experiment":7,"last_experiment":7}');
INSERT INTO "events" VALUES(163,2,'2026-12-25T16:42:30Z','intent','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.5,"status":"done","attempts":1,"failures":0,"misses":1,"best_ms":0.7743359804153442,"best_experiment":6,"last_experiment":6}');
INSERT INTO "events" VALUES(164,2,'2026-12-25T16:42:30Z','progress','Checking and timing the best candidate in a fresh process.');
INSERT INTO "events" VALUES(166,2,'2026-12-25T16:42:39Z','baselines','{"eager_ms":0.5919679999351501,"compile_ms":0.28649601340293884}');
INSERT INTO "events" VALUES(167,6,'2026-12-25T16:42:39Z','progress','Run 6 has begun.');
INSERT INTO "events" VALUES(168,6,'2026-12-25T16:42:39Z','progress','Traced 9 operators. Compiling for NVIDIA H100 80GB HBM3.');
INSERT INTO "events" VALUES(169,6,'2026-12-25T16:42:39Z','progress','compiling 3 kernel variants for sm_90');
INSERT INTO "events" VALUES(177,6,'2026-12-25T16:42:57Z','experiment','{"number":1}');
INSERT INTO "events" VALUES(180,6,'2026-12-25T16:42:57Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":1,"failures":0,"misses":1,"best_ms":0.18243199586868286,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(181,6,'2026-12-25T16:42:57Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for add_to_copy_pow","strategy":"fused kernels","group":"add_to_copy_pow","origin":"compiler","priority":1.0,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.18051199615001678,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(182,6,'2026-12-25T16:42:57Z','intent','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(183,6,'2026-12-25T16:42:57Z','experiment','{"number":2}');
INSERT INTO "events" VALUES(185,6,'2026-12-25T16:42:57Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":2,"failures":0,"misses":2,"best_ms":0.18243199586868286,"best_experiment":1,"last_experiment":2}');
INSERT INTO "events" VALUES(186,6,'2026-12-25T16:42:57Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for add_to_copy_pow","strategy":"fused kernels","group":"add_to_copy_pow","origin":"compiler","priority":1.0,"status":"open","attempts":2,"failures":0,"misses":1,"best_ms":0.18051199615001678,"best_experiment":1,"last_experiment":2}');
INSERT INTO "events" VALUES(187,6,'2026-12-25T16:42:57Z','experiment','{"number":3}');
INSERT INTO "events" VALUES(189,6,'2026-12-25T16:42:57Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":3,"failures":0,"misses":3,"best_ms":0.1823360025882721,"best_experiment":3,"last_experiment":3}');
INSERT INTO "events" VALUES(190,6,'2026-12-25T16:42:57Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for add_to_copy_pow","strategy":"fused kernels","group":"add_to_copy_pow","origin":"compiler","priority":1.0,"status":"done","attempts":3,"failures":0,"misses":2,"best_ms":0.18051199615001678,"best_experiment":1,"last_experiment":3}');
INSERT INTO "events" VALUES(191,6,'2026-12-25T16:42:57Z','baselines','{"eager_ms":1.3030400276184082,"compile_ms":null}');
INSERT INTO "events" VALUES(192,6,'2026-12-25T16:42:57Z','experiment','{"number":4}');
INSERT INTO "events" VALUES(194,6,'2026-12-25T16:42:57Z','intent','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":1,"failures":0,"misses":1,"best_ms":1.3030400276184082,"best_experiment":4,"last_experiment":4}');
INSERT INTO "events" VALUES(195,6,'2026-12-25T16:42:58Z','experiment','{"number":5}');
INSERT INTO "events" VALUES(197,6,'2026-12-25T16:42:58Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":4,"failures":0,"misses":0,"best_ms":0.18195199966430664,"best_experiment":5,"last_experiment":5}');
INSERT INTO "events" VALUES(198,6,'2026-12-25T16:42:58Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"done","attempts":4,"failures":0,"misses":0,"best_ms":0.18195199966430664,"best_experiment":5,"last_experiment":5}');
INSERT INTO "events" VALUES(199,6,'2026-12-25T16:42:58Z','intent','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.5,"status":"done","attempts":1,"failures":0,"misses":1,"best_ms":1.3030400276184082,"best_experiment":4,"last_experiment":4}');
INSERT INTO "events" VALUES(200,6,'2026-12-25T16:42:58Z','progress','Checking and timing the best candidate in a fresh process.');
INSERT INTO "events" VALUES(202,6,'2026-12-25T16:43:00Z','baselines','{"eager_ms":1.1575520038604736,"compile_ms":0.18451199680566788}');
INSERT INTO "events" VALUES(203,7,'2026-12-25T16:43:00Z','progress','Run 7 has begun.');
INSERT INTO "events" VALUES(204,7,'2026-12-25T16:43:00Z','progress','Traced 3 operators. Compiling for NVIDIA H100 80GB HBM3.');
INSERT INTO "events" VALUES(205,7,'2026-12-25T16:43:00Z','progress','compiling 3 kernel variants for sm_90');
INSERT INTO "events" VALUES(206,4,'2026-12-25T16:43:04Z','experiment','{"number":1}');
INSERT INTO "events" VALUES(209,4,'2026-12-25T16:43:04Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":1,"failures":0,"misses":1,"best_ms":0.18425600230693817,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(210,4,'2026-12-25T16:43:04Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for layer_norm_gelu","strategy":"fused kernels","group":"layer_norm_gelu","origin":"compiler","priority":1.0,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.1836480051279068,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(211,4,'2026-12-25T16:43:04Z','intent','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.4,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(212,4,'2026-12-25T16:43:04Z','experiment','{"number":2}');
INSERT INTO "events" VALUES(214,4,'2026-12-25T16:43:04Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.4950001666600003,"status":"open","attempts":2,"failures":0,"misses":2,"best_ms":0.18425600230693817,"best_experiment":1,"last_experiment":2}');
INSERT INTO "events" VALUES(215,4,'2026-12-25T16:43:04Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for layer_norm_gelu","strategy":"fused kernels","group":"layer_norm_gelu","origin":"compiler","priority":1.0,"status":"open","attempts":2,"failures":0,"misses":1,"best_ms":0.1836480051279068,"best_experiment":1,"last_experiment":2}');
INSERT INTO "events" VALUES(216,4,'2026-12-25T16:43:04Z','experiment','{"number":3}');
INSERT INTO "events" VALUES(218,4,'2026-12-25T16:43:04Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.4900013331200346,"status":"open","attempts":3,"failures":0,"misses":3,"best_ms":0.18409599363803864,"best_experiment":3,"last_experiment":3}');
INSERT INTO "events" VALUES(219,4,'2026-12-25T16:43:04Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for layer_norm_gelu","strategy":"fused kernels","group":"layer_norm_gelu","origin":"compiler","priority":1.0,"status":"done","attempts":3,"failures":0,"misses":0,"best_ms":0.18355199694633484,"best_experiment":3,"last_experiment":3}');
INSERT INTO "events" VALUES(220,4,'2026-12-25T16:43:04Z','baselines','{"eager_ms":0.38383999466896057,"compile_ms":null}');
INSERT INTO "events" VALUES(221,4,'2026-12-25T16:43:04Z','experiment','{"number":4}');
INSERT INTO "events" VALUES(223,4,'2026-12-25T16:43:04Z','intent','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.4,"status":"open","attempts":1,"failures":0,"misses":1,"best_ms":0.38383999466896057,"best_experiment":4,"last_experiment":4}');
INSERT INTO "events" VALUES(224,4,'2026-12-25T16:43:04Z','experiment','{"number":5}');
INSERT INTO "events" VALUES(226,4,'2026-12-25T16:43:04Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.4900013331200346,"status":"open","attempts":4,"failures":0,"misses":0,"best_ms":0.18396799266338348,"best_experiment":5,"last_experiment":5}');
INSERT INTO "events" VALUES(227,4,'2026-12-25T16:43:04Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.4900013331200346,"status":"done","attempts":4,"failures":0,"misses":0,"best_ms":0.18396799266338348,"best_experiment":5,"last_experiment":5}');
INSERT INTO "events" VALUES(228,4,'2026-12-25T16:43:04Z','intent','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.4,"status":"done","attempts":1,"failures":0,"misses":1,"best_ms":0.38383999466896057,"best_experiment":4,"last_experiment":4}');
INSERT INTO "events" VALUES(229,4,'2026-12-25T16:43:04Z','progress','Checking and timing the best candidate in a fresh process.');
INSERT INTO "events" VALUES(231,4,'2026-12-25T16:43:10Z','baselines','{"eager_ms":0.3832480013370514,"compile_ms":0.1987840011715889}');
INSERT INTO "events" VALUES(232,3,'2026-12-25T16:43:12Z','progress','Judging loop/v0/rms_norm.cu.');
INSERT INTO "events" VALUES(234,3,'2026-12-25T16:43:19Z','progress','Profiling loop/v0/rms_norm.cu.');
INSERT INTO "events" VALUES(235,7,'2026-12-25T16:43:28Z','experiment','{"number":1}');
INSERT INTO "events" VALUES(238,7,'2026-12-25T16:43:28Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":1,"failures":0,"misses":1,"best_ms":0.26822400093078613,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(239,7,'2026-12-25T16:43:28Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for silu_mul","strategy":"fused kernels","group":"silu_mul","origin":"compiler","priority":1.0,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.2672959864139557,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(240,7,'2026-12-25T16:43:28Z','intent','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.4,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(241,7,'2026-12-25T16:43:28Z','experiment','{"number":2}');
INSERT INTO "events" VALUES(243,7,'2026-12-25T16:43:28Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.49381493775074126,"status":"open","attempts":2,"failures":0,"misses":2,"best_ms":0.26822400093078613,"best_experiment":1,"last_experiment":2}');
INSERT INTO "events" VALUES(244,7,'2026-12-25T16:43:28Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for silu_mul","strategy":"fused kernels","group":"silu_mul","origin":"compiler","priority":1.0,"status":"open","attempts":2,"failures":0,"misses":1,"best_ms":0.2672959864139557,"best_experiment":1,"last_experiment":2}');
INSERT INTO "events" VALUES(245,7,'2026-12-25T16:43:29Z','experiment','{"number":3}');
INSERT INTO "events" VALUES(247,7,'2026-12-25T16:43:29Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.48516139395599744,"status":"open","attempts":3,"failures":0,"misses":3,"best_ms":0.26822400093078613,"best_experiment":1,"last_experiment":3}');
INSERT INTO "events" VALUES(248,7,'2026-12-25T16:43:29Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for silu_mul","strategy":"fused kernels","group":"silu_mul","origin":"compiler","priority":1.0,"status":"done","attempts":3,"failures":0,"misses":2,"best_ms":0.2672959864139557,"best_experiment":1,"last_experiment":3}');
INSERT INTO "events" VALUES(249,7,'2026-12-25T16:43:29Z','baselines','{"eager_ms":0.6057919859886169,"compile_ms":null}');
INSERT INTO "events" VALUES(250,7,'2026-12-25T16:43:29Z','experiment','{"number":4}');
INSERT INTO "events" VALUES(252,7,'2026-12-25T16:43:29Z','intent','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.4,"status":"open","attempts":1,"failures":0,"misses":1,"best_ms":0.6057919859886169,"best_experiment":4,"last_experiment":4}');
INSERT INTO "events" VALUES(253,7,'2026-12-25T16:43:29Z','experiment','{"number":5}');
INSERT INTO "events" VALUES(255,7,'2026-12-25T16:43:29Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.48516139395599744,"status":"open","attempts":4,"failures":0,"misses":0,"best_ms":0.268095999956131,"best_experiment":5,"last_experiment":5}');
INSERT INTO "events" VALUES(256,7,'2026-12-25T16:43:29Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.48516139395599744,"status":"done","attempts":4,"failures":0,"misses":0,"best_ms":0.268095999956131,"best_experiment":5,"last_experiment":5}');
INSERT INTO "events" VALUES(257,7,'2026-12-25T16:43:29Z','intent','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.4,"status":"done","attempts":1,"failures":0,"misses":1,"best_ms":0.6057919859886169,"best_experiment":4,"last_experiment":4}');
INSERT INTO "events" VALUES(258,7,'2026-12-25T16:43:29Z','progress','Checking and timing the best candidate in a fresh process.');
INSERT INTO "events" VALUES(260,7,'2026-12-25T16:43:30Z','baselines','{"eager_ms":0.5254400074481964,"compile_ms":0.26449599862098694}');
INSERT INTO "events" VALUES(261,5,'2026-12-25T16:43:41Z','experiment','{"number":1}');
INSERT INTO "events" VALUES(264,5,'2026-12-25T16:43:41Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":1,"failures":0,"misses":1,"best_ms":0.3931199908256531,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(265,5,'2026-12-25T16:43:41Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for mul_masked_fill_softmax","strategy":"fused kernels","group":"mul_masked_fill_softmax","origin":"compiler","priority":1.0,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.3577600121498108,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(266,5,'2026-12-25T16:43:41Z','intent','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.4,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(267,5,'2026-12-25T16:43:41Z','experiment','{"number":2}');
INSERT INTO "events" VALUES(269,5,'2026-12-25T16:43:41Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.4950001666600003,"status":"open","attempts":2,"failures":0,"misses":2,"best_ms":0.3585920035839081,"best_experiment":2,"last_experiment":2}');
INSERT INTO "events" VALUES(270,5,'2026-12-25T16:43:41Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for mul_masked_fill_softmax","strategy":"fused kernels","group":"mul_masked_fill_softmax","origin":"compiler","priority":1.0,"status":"open","attempts":2,"failures":0,"misses":1,"best_ms":0.3577600121498108,"best_experiment":1,"last_experiment":2}');
INSERT INTO "events" VALUES(271,5,'2026-12-25T16:43:41Z','experiment','{"number":3}');
INSERT INTO "events" VALUES(273,5,'2026-12-25T16:43:41Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.4900013331200346,"status":"open","attempts":3,"failures":0,"misses":3,"best_ms":0.3585920035839081,"best_experiment":2,"last_experiment":3}');
INSERT INTO "events" VALUES(274,5,'2026-12-25T16:43:41Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for mul_masked_fill_softmax","strategy":"fused kernels","group":"mul_masked_fill_softmax","origin":"compiler","priority":1.0,"status":"done","attempts":3,"failures":0,"misses":0,"best_ms":0.3569279909133911,"best_experiment":3,"last_experiment":3}');
INSERT INTO "events" VALUES(275,5,'2026-12-25T16:43:41Z','baselines','{"eager_ms":1.571552038192749,"compile_ms":null}');
INSERT INTO "events" VALUES(276,5,'2026-12-25T16:43:41Z','experiment','{"number":4}');
INSERT INTO "events" VALUES(278,5,'2026-12-25T16:43:41Z','intent','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.4,"status":"open","attempts":1,"failures":0,"misses":1,"best_ms":1.571552038192749,"best_experiment":4,"last_experiment":4}');
INSERT INTO "events" VALUES(279,5,'2026-12-25T16:43:41Z','experiment','{"number":5}');
INSERT INTO "events" VALUES(281,5,'2026-12-25T16:43:41Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.4900013331200346,"status":"open","attempts":4,"failures":0,"misses":0,"best_ms":0.3585920035839081,"best_experiment":2,"last_experiment":5}');
INSERT INTO "events" VALUES(282,5,'2026-12-25T16:43:41Z','intent','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.4900013331200346,"status":"done","attempts":4,"failures":0,"misses":0,"best_ms":0.3585920035839081,"best_experiment":2,"last_experiment":5}');
INSERT INTO "events" VALUES(283,5,'2026-12-25T16:43:41Z','intent','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.4,"status":"done","attempts":1,"failures":0,"misses":1,"best_ms":1.571552038192749,"best_experiment":4,"last_experiment":4}');
INSERT INTO "events" VALUES(284,5,'2026-12-25T16:43:41Z','progress','Checking and timing the best candidate in a fresh process.');
INSERT INTO "events" VALUES(286,5,'2026-12-25T16:43:47Z','baselines','{"eager_ms":1.5434560179710388,"compile_ms":0.38361600041389465}');
INSERT INTO "events" VALUES(294,3,'2026-12-25T16:43:52Z','progress','Judging loop/v1/rms_norm.cu.');
INSERT INTO "events" VALUES(296,3,'2026-12-25T16:43:58Z','progress','Profiling loop/v1/rms_norm.cu.');
INSERT INTO "events" VALUES(306,3,'2026-12-25T16:44:13Z','progress','Judging loop/v2/rms_norm.cu.');
INSERT INTO "events" VALUES(309,3,'2026-12-25T16:44:19Z','progress','Profiling loop/v2/rms_norm.cu.');
INSERT INTO "events" VALUES(319,3,'2026-12-25T16:44:36Z','progress','Judging loop/v3/rms_norm.cu.');
INSERT INTO "events" VALUES(320,3,'2026-12-25T17:41:52Z','progress','Judging loop/v3/rms_norm.cu.');
INSERT INTO "events" VALUES(322,3,'2026-12-25T17:42:01Z','progress','Profiling loop/v3/rms_norm.cu.');
INSERT INTO "events" VALUES(323,3,'2026-12-25T17:42:10Z','progress','Final benchmark of v0.');
INSERT INTO "events" VALUES(325,3,'2026-12-25T17:42:12Z','progress','Final benchmark of v3.');
INSERT INTO "events" VALUES(327,8,'2026-12-25T17:42:19Z','progress','Run 8 has begun.');
INSERT INTO "events" VALUES(328,8,'2026-12-25T17:42:20Z','progress','Traced 5 operators. Compiling for NVIDIA H100 80GB HBM3.');
INSERT INTO "events" VALUES(329,8,'2026-12-25T17:42:20Z','progress','compiling 27 kernel variants for sm_90');
INSERT INTO "events" VALUES(330,8,'2026-12-25T17:42:25Z','experiment','{"number":1}');
INSERT INTO "events" VALUES(335,8,'2026-12-25T17:42:25Z','intent','{"id":1,"parent":null,"text":"Run the graph as matmul by split","strategy":"matmul by split","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":1,"failures":0,"misses":1,"best_ms":1.0703999996185303,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(336,8,'2026-12-25T17:42:25Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for layer_norm_linear","strategy":"matmul by split","group":"layer_norm_linear","origin":"compiler","priority":0.0335220316879703,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.028991999104619026,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(337,8,'2026-12-25T17:42:25Z','intent','{"id":3,"parent":1,"text":"Find the fastest schedule for prepare_up_weight","strategy":"matmul by split","group":"prepare_up_weight","origin":"compiler","priority":0.01794501740060015,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.015519999898970127,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(338,8,'2026-12-25T17:42:25Z','intent','{"id":4,"parent":1,"text":"Find the fastest schedule for layer_norm_linear_gelu","strategy":"matmul by split","group":"layer_norm_linear_gelu","origin":"compiler","priority":0.43241943255358456,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.3739840090274811,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(339,8,'2026-12-25T17:42:25Z','intent','{"id":5,"parent":1,"text":"Find the fastest schedule for prepare_gelu","strategy":"matmul by split","group":"prepare_gelu","origin":"compiler","priority":0.10315610223795593,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.08921600133180618,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(340,8,'2026-12-25T17:42:25Z','intent','{"id":6,"parent":1,"text":"Find the fastest schedule for prepare_down_weight","strategy":"matmul by split","group":"prepare_down_weight","origin":"compiler","priority":0.016354015578109435,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.01414399966597557,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(341,8,'2026-12-25T17:42:25Z','intent','{"id":7,"parent":1,"text":"Find the fastest schedule for linear_add","strategy":"matmul by split","group":"linear_add","origin":"compiler","priority":0.3966034005417796,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.34300801157951355,"best_experiment":1,"last_experiment":1}');
INSERT INTO "events" VALUES(342,8,'2026-12-25T17:42:25Z','intent','{"id":8,"parent":null,"text":"Run the graph as matmul by split_left_inline","strategy":"matmul by split_left_inline","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(343,8,'2026-12-25T17:42:25Z','intent','{"id":9,"parent":8,"text":"Find the fastest schedule for layer_norm_linear","strategy":"matmul by split_left_inline","group":"layer_norm_linear","origin":"compiler","priority":0.5,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(344,8,'2026-12-25T17:42:25Z','intent','{"id":10,"parent":8,"text":"Find the fastest schedule for prepare_up_weight","strategy":"matmul by split_left_inline","group":"prepare_up_weight","origin":"compiler","priority":0.5,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(345,8,'2026-12-25T17:42:25Z','intent','{"id":11,"parent":8,"text":"Find the fastest schedule for layer_norm_linear_gelu","strategy":"matmul by split_left_inline","group":"layer_norm_linear_gelu","origin":"compiler","priority":0.5,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(346,8,'2026-12-25T17:42:25Z','intent','{"id":12,"parent":8,"text":"Find the fastest schedule for prepare_down_weight","strategy":"matmul by split_left_inline","group":"prepare_down_weight","origin":"compiler","priority":0.5,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(347,8,'2026-12-25T17:42:25Z','intent','{"id":13,"parent":8,"text":"Find the fastest schedule for linear_add","strategy":"matmul by split_left_inline","group":"linear_add","origin":"compiler","priority":0.5,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(348,8,'2026-12-25T17:42:25Z','intent','{"id":14,"parent":null,"text":"Run the graph as matmul by PyTorch","strategy":"matmul by PyTorch","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(349,8,'2026-12-25T17:42:25Z','intent','{"id":15,"parent":14,"text":"Find the fastest schedule for layer_norm","strategy":"matmul by PyTorch","group":"layer_norm","origin":"compiler","priority":0.5,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(350,8,'2026-12-25T17:42:25Z','intent','{"id":16,"parent":14,"text":"Find the fastest schedule for gelu","strategy":"matmul by PyTorch","group":"gelu","origin":"compiler","priority":0.5,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(351,8,'2026-12-25T17:42:25Z','intent','{"id":17,"parent":14,"text":"Find the fastest schedule for add","strategy":"matmul by PyTorch","group":"add","origin":"compiler","priority":0.5,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(352,8,'2026-12-25T17:42:25Z','intent','{"id":18,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(353,8,'2026-12-25T17:42:25Z','experiment','{"number":2}');
INSERT INTO "events" VALUES(355,8,'2026-12-25T17:42:25Z','intent','{"id":1,"parent":null,"text":"Run the graph as matmul by split","strategy":"matmul by split","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":2,"failures":0,"misses":2,"best_ms":1.0612800121307373,"best_experiment":2,"last_experiment":2}');
INSERT INTO "events" VALUES(356,8,'2026-12-25T17:42:25Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for layer_norm_linear","strategy":"matmul by split","group":"layer_norm_linear","origin":"compiler","priority":0.033570474081319975,"status":"open","attempts":2,"failures":0,"misses":1,"best_ms":0.028991999104619026,"best_experiment":1,"last_experiment":2}');
INSERT INTO "events" VALUES(357,8,'2026-12-25T17:42:25Z','intent','{"id":3,"parent":1,"text":"Find the fastest schedule for prepare_up_weight","strategy":"matmul by split","group":"prepare_up_weight","origin":"compiler","priority":0.017155772750752463,"status":"open","attempts":2,"failures":0,"misses":0,"best_ms":0.014816000126302242,"best_experiment":2,"last_experiment":2}');
INSERT INTO "events" VALUES(358,8,'2026-12-25T17:42:25Z','intent','{"id":4,"parent":1,"text":"Find the fastest schedule for layer_norm_linear_gelu","strategy":"matmul by split","group":"layer_norm_linear_gelu","origin":"compiler","priority":0.4330443180748079,"status":"done","attempts":2,"failures":0,"misses":1,"best_ms":0.3739840090274811,"best_experiment":1,"last_experiment":2}');
INSERT INTO "events" VALUES(359,8,'2026-12-25T17:42:25Z','intent','{"id":5,"parent":1,"text":"Find the fastest schedule for prepare_gelu","strategy":"matmul by split","group":"prepare_gelu","origin":"compiler","priority":0.10267525784089374,"status":"open","attempts":2,"failures":0,"misses":0,"best_ms":0.08867199718952179,"best_experiment":2,"last_experiment":2}');
INSERT INTO "events" VALUES(360,8,'2026-12-25T17:42:25Z','intent','{"id":6,"parent":1,"text":"Find the fastest schedule for prepare_down_weight","strategy":"matmul by split","group":"prepare_down_weight","origin":"compiler","priority":0.016377648622277394,"status":"open","attempts":2,"failures":0,"misses":1,"best_ms":0.01414399966597557,"best_experiment":1,"last_experiment":2}');
INSERT INTO "events" VALUES(361,8,'2026-12-25T17:42:25Z','intent','{"id":7,"parent":1,"text":"Find the fastest schedule for linear_add","strategy":"matmul by split","group":"linear_add","origin":"compiler","priority":0.3971765286299485,"status":"done","attempts":2,"failures":0,"misses":1,"best_ms":0.34300801157951355,"best_experiment":1,"last_experiment":2}');
INSERT INTO "events" VALUES(362,8,'2026-12-25T17:42:25Z','experiment','{"number":3}');
INSERT INTO "events" VALUES(364,8,'2026-12-25T17:42:25Z','intent','{"id":1,"parent":null,"text":"Run the graph as matmul by split","strategy":"matmul by split","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":3,"failures":0,"misses":3,"best_ms":0.9385280013084412,"best_experiment":3,"last_experiment":3}');
INSERT INTO "events" VALUES(365,8,'2026-12-25T17:42:25Z','intent','{"id":2,"parent":1,"text":"Find the fastest schedule for layer_norm_linear","strategy":"matmul by split","group":"layer_norm_linear","origin":"compiler","priority":0.03370786324624329,"status":"done","attempts":3,"failures":0,"misses":2,"best_ms":0.028991999104619026,"best_experiment":1,"last_experiment":3}');
INSERT INTO "events" VALUES(366,8,'2026-12-25T17:42:25Z','intent','{"id":3,"parent":1,"text":"Find the fastest schedule for prepare_up_weight","strategy":"matmul by split","group":"prepare_up_weight","origin":"compiler","priority":0.01681672727441567,"status":"done","attempts":3,"failures":0,"misses":0,"best_ms":0.0144640002399683,"best_experiment":3,"last_experiment":3}');
INSERT INTO "events" VALUES(367,8,'2026-12-25T17:42:25Z','intent','{"id":5,"parent":1,"text":"Find the fastest schedule for prepare_gelu","strategy":"matmul by split","group":"prepare_gelu","origin":"compiler","priority":0.10257459507106947,"status":"done","attempts":3,"failures":0,"misses":0,"best_ms":0.08822400122880936,"best_experiment":3,"last_experiment":3}');
INSERT INTO "events" VALUES(368,8,'2026-12-25T17:42:25Z','intent','{"id":6,"parent":1,"text":"Find the fastest schedule for prepare_down_weight","strategy":"matmul by split","group":"prepare_down_weight","origin":"compiler","priority":0.016444675124857356,"status":"done","attempts":3,"failures":0,"misses":2,"best_ms":0.01414399966597557,"best_experiment":1,"last_experiment":3}');
INSERT INTO "events" VALUES(369,8,'2026-12-25T17:42:25Z','experiment','{"number":4}');
INSERT INTO "events" VALUES(371,8,'2026-12-25T17:42:25Z','intent','{"id":8,"parent":null,"text":"Run the graph as matmul by split_left_inline","strategy":"matmul by split_left_inline","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":1,"failures":0,"misses":1,"best_ms":1.0839359760284424,"best_experiment":4,"last_experiment":4}');
INSERT INTO "events" VALUES(372,8,'2026-12-25T17:42:25Z','intent','{"id":9,"parent":8,"text":"Find the fastest schedule for layer_norm_linear","strategy":"matmul by split_left_inline","group":"layer_norm_linear","origin":"compiler","priority":0.033967693770678306,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.029472000896930695,"best_experiment":4,"last_experiment":4}');
INSERT INTO "events" VALUES(373,8,'2026-12-25T17:42:25Z','intent','{"id":10,"parent":8,"text":"Find the fastest schedule for prepare_up_weight","strategy":"matmul by split_left_inline","group":"prepare_up_weight","origin":"compiler","priority":0.017555506281101908,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.015231999568641186,"best_experiment":4,"last_experiment":4}');
INSERT INTO "events" VALUES(374,8,'2026-12-25T17:42:25Z','intent','{"id":11,"parent":8,"text":"Find the fastest schedule for layer_norm_linear_gelu","strategy":"matmul by split_left_inline","group":"layer_norm_linear_gelu","origin":"compiler","priority":0.4282289579738435,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.3715519905090332,"best_experiment":4,"last_experiment":4}');
INSERT INTO "events" VALUES(375,8,'2026-12-25T17:42:25Z','intent','{"id":12,"parent":8,"text":"Find the fastest schedule for prepare_down_weight","strategy":"matmul by split_left_inline","group":"prepare_down_weight","origin":"compiler","priority":0.01545327131908091,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.013407999649643898,"best_experiment":4,"last_experiment":4}');
INSERT INTO "events" VALUES(376,8,'2026-12-25T17:42:25Z','intent','{"id":13,"parent":8,"text":"Find the fastest schedule for linear_add","strategy":"matmul by split_left_inline","group":"linear_add","origin":"compiler","priority":0.5047945706552953,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.43798398971557617,"best_experiment":4,"last_experiment":4}');
INSERT INTO "events" VALUES(377,8,'2026-12-25T17:42:25Z','experiment','{"number":5}');
INSERT INTO "events" VALUES(379,8,'2026-12-25T17:42:25Z','intent','{"id":8,"parent":null,"text":"Run the graph as matmul by split_left_inline","strategy":"matmul by split_left_inline","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":2,"failures":0,"misses":2,"best_ms":1.0839359760284424,"best_experiment":4,"last_experiment":5}');
INSERT INTO "events" VALUES(380,8,'2026-12-25T17:42:25Z','intent','{"id":9,"parent":8,"text":"Find the fastest schedule for layer_norm_linear","strategy":"matmul by split_left_inline","group":"layer_norm_linear","origin":"compiler","priority":0.033960872667664205,"status":"open","attempts":2,"failures":0,"misses":0,"best_ms":0.029440000653266907,"best_experiment":5,"last_experiment":5}');
INSERT INTO "events" VALUES(381,8,'2026-12-25T17:42:25Z','intent','{"id":10,"parent":8,"text":"Find the fastest schedule for prepare_up_weight","strategy":"matmul by split_left_inline","group":"prepare_up_weight","origin":"compiler","priority":0.01720191981890881,"status":"open","attempts":2,"failures":0,"misses":0,"best_ms":0.014911999925971031,"best_experiment":5,"last_experiment":5}');
INSERT INTO "events" VALUES(382,8,'2026-12-25T17:42:25Z','intent','{"id":11,"parent":8,"text":"Find the fastest schedule for layer_norm_linear_gelu","strategy":"matmul by split_left_inline","group":"layer_norm_linear_gelu","origin":"compiler","priority":0.42860834100199763,"status":"done","attempts":2,"failures":0,"misses":1,"best_ms":0.3715519905090332,"best_experiment":4,"last_experiment":5}');
INSERT INTO "events" VALUES(383,8,'2026-12-25T17:42:25Z','intent','{"id":12,"parent":8,"text":"Find the fastest schedule for prepare_down_weight","strategy":"matmul by split_left_inline","group":"prepare_down_weight","origin":"compiler","priority":0.014987080670787592,"status":"open","attempts":2,"failures":0,"misses":0,"best_ms":0.012992000207304955,"best_experiment":5,"last_experiment":5}');
INSERT INTO "events" VALUES(384,8,'2026-12-25T17:42:25Z','intent','{"id":13,"parent":8,"text":"Find the fastest schedule for linear_add","strategy":"matmul by split_left_inline","group":"linear_add","origin":"compiler","priority":0.5052417858406417,"status":"done","attempts":2,"failures":0,"misses":1,"best_ms":0.43798398971557617,"best_experiment":4,"last_experiment":5}');
INSERT INTO "events" VALUES(385,8,'2026-12-25T17:42:25Z','experiment','{"number":6}');
INSERT INTO "events" VALUES(387,8,'2026-12-25T17:42:25Z','intent','{"id":8,"parent":null,"text":"Run the graph as matmul by split_left_inline","strategy":"matmul by split_left_inline","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":3,"failures":0,"misses":3,"best_ms":1.0140479803085327,"best_experiment":6,"last_experiment":6}');
INSERT INTO "events" VALUES(388,8,'2026-12-25T17:42:25Z','intent','{"id":9,"parent":8,"text":"Find the fastest schedule for layer_norm_linear","strategy":"matmul by split_left_inline","group":"layer_norm_linear","origin":"compiler","priority":0.0340829108746818,"status":"done","attempts":3,"failures":0,"misses":1,"best_ms":0.029440000653266907,"best_experiment":5,"last_experiment":6}');
INSERT INTO "events" VALUES(389,8,'2026-12-25T17:42:25Z','intent','{"id":10,"parent":8,"text":"Find the fastest schedule for prepare_up_weight","strategy":"matmul by split_left_inline","group":"prepare_up_weight","origin":"compiler","priority":0.01655984866612072,"status":"done","attempts":3,"failures":0,"misses":0,"best_ms":0.014303999952971935,"best_experiment":6,"last_experiment":6}');
INSERT INTO "events" VALUES(390,8,'2026-12-25T17:42:25Z','intent','{"id":12,"parent":8,"text":"Find the fastest schedule for prepare_down_weight","strategy":"matmul by split_left_inline","group":"prepare_down_weight","origin":"compiler","priority":0.015040936661809648,"status":"done","attempts":3,"failures":0,"misses":1,"best_ms":0.012992000207304955,"best_experiment":5,"last_experiment":6}');
INSERT INTO "events" VALUES(391,8,'2026-12-25T17:42:25Z','experiment','{"number":7}');
INSERT INTO "events" VALUES(393,8,'2026-12-25T17:42:25Z','intent','{"id":14,"parent":null,"text":"Run the graph as matmul by PyTorch","strategy":"matmul by PyTorch","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":1,"failures":0,"misses":1,"best_ms":3.426624059677124,"best_experiment":7,"last_experiment":7}');
INSERT INTO "events" VALUES(394,8,'2026-12-25T17:42:25Z','intent','{"id":15,"parent":14,"text":"Find the fastest schedule for layer_norm","strategy":"matmul by PyTorch","group":"layer_norm","origin":"compiler","priority":0.009641428113176675,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.02768000029027462,"best_experiment":7,"last_experiment":7}');
INSERT INTO "events" VALUES(395,8,'2026-12-25T17:42:25Z','intent','{"id":16,"parent":14,"text":"Find the fastest schedule for gelu","strategy":"matmul by PyTorch","group":"gelu","origin":"compiler","priority":0.031153517004509693,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.0894400030374527,"best_experiment":7,"last_experiment":7}');
INSERT INTO "events" VALUES(396,8,'2026-12-25T17:42:25Z','intent','{"id":17,"parent":14,"text":"Find the fastest schedule for add","strategy":"matmul by PyTorch","group":"add","origin":"compiler","priority":0.011469398574064066,"status":"open","attempts":1,"failures":0,"misses":0,"best_ms":0.03292800113558769,"best_experiment":7,"last_experiment":7}');
INSERT INTO "events" VALUES(397,8,'2026-12-25T17:42:25Z','baselines','{"eager_ms":2.998080015182495,"compile_ms":null}');
INSERT INTO "events" VALUES(398,8,'2026-12-25T17:42:25Z','experiment','{"number":8}');
INSERT INTO "events" VALUES(400,8,'2026-12-25T17:42:25Z','intent','{"id":18,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":1,"failures":0,"misses":1,"best_ms":2.998080015182495,"best_experiment":8,"last_experiment":8}');
INSERT INTO "events" VALUES(401,8,'2026-12-25T17:42:25Z','experiment','{"number":9}');
INSERT INTO "events" VALUES(403,8,'2026-12-25T17:42:25Z','intent','{"id":1,"parent":null,"text":"Run the graph as matmul by split","strategy":"matmul by split","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":4,"failures":0,"misses":0,"best_ms":0.9385280013084412,"best_experiment":3,"last_experiment":9}');
INSERT INTO "events" VALUES(404,8,'2026-12-25T17:42:25Z','experiment','{"number":10}');
INSERT INTO "events" VALUES(406,8,'2026-12-25T17:42:25Z','intent','{"id":8,"parent":null,"text":"Run the graph as matmul by split_left_inline","strategy":"matmul by split_left_inline","group":"","origin":"compiler","priority":0.5,"status":"open","attempts":4,"failures":0,"misses":4,"best_ms":1.0140479803085327,"best_experiment":6,"last_experiment":10}');
INSERT INTO "events" VALUES(409,8,'2026-12-25T17:42:25Z','intent','{"id":1,"parent":null,"text":"Run the graph as matmul by split","strategy":"matmul by split","group":"","origin":"compiler","priority":0.5,"status":"done","attempts":4,"failures":0,"misses":0,"best_ms":0.9385280013084412,"best_experiment":3,"last_experiment":9}');
INSERT INTO "events" VALUES(410,8,'2026-12-25T17:42:25Z','intent','{"id":8,"parent":null,"text":"Run the graph as matmul by split_left_inline","strategy":"matmul by split_left_inline","group":"","origin":"compiler","priority":0.5,"status":"done","attempts":4,"failures":0,"misses":4,"best_ms":1.0140479803085327,"best_experiment":6,"last_experiment":10}');
INSERT INTO "events" VALUES(411,8,'2026-12-25T17:42:25Z','intent','{"id":14,"parent":null,"text":"Run the graph as matmul by PyTorch","strategy":"matmul by PyTorch","group":"","origin":"compiler","priority":0.5,"status":"done","attempts":1,"failures":0,"misses":1,"best_ms":3.426624059677124,"best_experiment":7,"last_experiment":7}');
INSERT INTO "events" VALUES(412,8,'2026-12-25T17:42:25Z','intent','{"id":15,"parent":14,"text":"Find the fastest schedule for layer_norm","strategy":"matmul by PyTorch","group":"layer_norm","origin":"compiler","priority":0.009641428113176675,"status":"done","attempts":1,"failures":0,"misses":0,"best_ms":0.02768000029027462,"best_experiment":7,"last_experiment":7}');
INSERT INTO "events" VALUES(413,8,'2026-12-25T17:42:25Z','intent','{"id":16,"parent":14,"text":"Find the fastest schedule for gelu","strategy":"matmul by PyTorch","group":"gelu","origin":"compiler","priority":0.031153517004509693,"status":"done","attempts":1,"failures":0,"misses":0,"best_ms":0.0894400030374527,"best_experiment":7,"last_experiment":7}');
INSERT INTO "events" VALUES(414,8,'2026-12-25T17:42:25Z','intent','{"id":17,"parent":14,"text":"Find the fastest schedule for add","strategy":"matmul by PyTorch","group":"add","origin":"compiler","priority":0.011469398574064066,"status":"done","attempts":1,"failures":0,"misses":0,"best_ms":0.03292800113558769,"best_experiment":7,"last_experiment":7}');
INSERT INTO "events" VALUES(415,8,'2026-12-25T17:42:25Z','intent','{"id":18,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.5,"status":"done","attempts":1,"failures":0,"misses":1,"best_ms":2.998080015182495,"best_experiment":8,"last_experiment":8}');
INSERT INTO "events" VALUES(416,8,'2026-12-25T17:42:25Z','progress','Checking and timing the best candidate in a fresh process.');
INSERT INTO "events" VALUES(418,8,'2026-12-25T17:42:27Z','baselines','{"eager_ms":3.0052319765090942,"compile_ms":null}');
INSERT INTO "events" VALUES(419,8,'2026-12-25T17:42:27Z','experiment','{"number":11}');
INSERT INTO "events" VALUES(420,8,'2026-12-25T17:42:27Z','progress','#11 the compiler''s best, judged afresh: kept, 1.204 ms');
INSERT INTO "events" VALUES(421,8,'2026-12-25T17:42:27Z','progress','Profiling it.');
INSERT INTO "events" VALUES(422,8,'2026-12-25T17:42:36Z','diagnosis','{"number":11,"diagnosis":{"bottleneck":"launch","summary":"6 launches of 142.9 us on average, and the GPU idle for 29% of the call: the call is launch-bound; fuse the kernels, or replay them as a CUDA graph.","evidence":["The call takes 1.204 ms; its compute roofline is 0.4167 ms.","6 launches take 0.8573 ms on the GPU; layer_norm_linear_gelu_kernel is 31% of the call.","In layer_norm_linear_gelu_kernel: DRAM throughput 23%; L2 hit rate 84%; SM throughput 58%; Tensor pipe 58%; Achieved occupancy 12%."],"headroom":2.8889778075011363,"confidence":"high","steps":[{"id":"fuse-launches","bottleneck":"launch","kernel":"","evidence":"6 launches of 142.9 us on average, and the GPU idle for 29% of the call","advice":"the call is launch-bound; fuse the kernels, or replay them as a CUDA graph","weight":0.2962316821537076},{"id":"feed-tensor-cores","bottleneck":"latency","kernel":"layer_norm_linear_gelu_kernel","evidence":"DRAM at 23% of peak and the tensor pipe at 58%","advice":"tensor cores wait for operands; use larger tiles, more stages and asynchronous copies","weight":0.03974208424964004},{"id":"feed-tensor-cores","bottleneck":"latency","kernel":"linear_add_kernel","evidence":"DRAM at 26% of peak and the tensor pipe at 64%","advice":"tensor cores wait for operands; use larger tiles, more stages and asynchronous copies","weight":0.030448199791934492}],"critic":"rules"}}');
INSERT INTO "events" VALUES(423,8,'2026-12-25T17:42:36Z','progress','Run 8 goes on with the model. If it is killed: --resume 8.');
INSERT INTO "events" VALUES(430,8,'2026-12-25T17:42:36Z','model_call','{"id":1,"role":"planner","cost_usd":0.0}');
INSERT INTO "events" VALUES(431,8,'2026-12-25T17:42:36Z','intent','{"id":19,"parent":null,"text":"Keep more of the first matmul''s operands in flight.","strategy":"tiling","group":"layer_norm_linear_gelu","origin":"model","priority":0.9,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(432,8,'2026-12-25T17:42:36Z','intent','{"id":20,"parent":null,"text":"Fit two blocks of the second matmul on each multiprocessor.","strategy":"autotune space","group":"layer_norm_linear_gelu","origin":"model","priority":0.7,"status":"open","attempts":0,"failures":0,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":null}');
INSERT INTO "events" VALUES(433,8,'2026-12-25T17:42:36Z','progress','The planner made 2 changes to the intents and strategies.');
INSERT INTO "events" VALUES(434,8,'2026-12-25T17:42:36Z','model_call','{"id":2,"role":"generator","cost_usd":0.0}');
INSERT INTO "events" VALUES(436,8,'2026-12-25T17:42:39Z','experiment','{"number":12}');
INSERT INTO "events" VALUES(438,8,'2026-12-25T17:42:39Z','intent','{"id":19,"parent":null,"text":"Keep more of the first matmul''s operands in flight.","strategy":"tiling","group":"layer_norm_linear_gelu","origin":"model","priority":0.855,"status":"open","attempts":1,"failures":1,"misses":0,"best_ms":null,"best_experiment":null,"last_experiment":12}');
INSERT INTO "events" VALUES(439,8,'2026-12-25T17:42:39Z','progress','#12 eight stages in the first matmul: rejected at stage compile (line 454: OutOfResources: out of resource: shared memory, Required: 524416, Hardware limit: 232448. Reducing block sizes or `num_stages` may help.     layer_nor...)');
INSERT INTO "events" VALUES(440,8,'2026-12-25T17:42:39Z','model_call','{"id":3,"role":"generator","cost_usd":0.0}');
INSERT INTO "events" VALUES(442,8,'2026-12-25T17:42:41Z','experiment','{"number":13}');
INSERT INTO "events" VALUES(444,8,'2026-12-25T17:42:41Z','intent','{"id":19,"parent":null,"text":"Keep more of the first matmul''s operands in flight.","strategy":"tiling","group":"layer_norm_linear_gelu","origin":"model","priority":0.513,"status":"open","attempts":2,"failures":0,"misses":1,"best_ms":1.2415040135383606,"best_experiment":13,"last_experiment":13}');
INSERT INTO "events" VALUES(445,8,'2026-12-25T17:42:41Z','progress','#13 twice the stages, each half as deep: discarded, 1.242 ms');
INSERT INTO "events" VALUES(446,8,'2026-12-25T17:42:44Z','diagnosis','{"number":13,"diagnosis":{"bottleneck":"compute","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 1.242 ms; its compute roofline is 0.4167 ms.","6 launches take 0.9551 ms on the GPU; layer_norm_linear_gelu_kernel is 38% of the call."],"headroom":2.9791264653973584,"confidence":"low","steps":[],"critic":"rules"}}');
INSERT INTO "events" VALUES(447,8,'2026-12-25T17:42:44Z','model_call','{"id":4,"role":"generator","cost_usd":0.0}');
INSERT INTO "events" VALUES(449,8,'2026-12-25T17:42:46Z','experiment','{"number":14}');
INSERT INTO "events" VALUES(451,8,'2026-12-25T17:42:46Z','intent','{"id":20,"parent":null,"text":"Fit two blocks of the second matmul on each multiprocessor.","strategy":"autotune space","group":"layer_norm_linear_gelu","origin":"model","priority":0.42,"status":"open","attempts":1,"failures":0,"misses":1,"best_ms":1.2534719705581665,"best_experiment":14,"last_experiment":14}');
INSERT INTO "events" VALUES(452,8,'2026-12-25T17:42:46Z','progress','#14 a tile half as tall, with four warps: discarded, 1.253 ms');
INSERT INTO "events" VALUES(453,8,'2026-12-25T17:42:49Z','diagnosis','{"number":14,"diagnosis":{"bottleneck":"compute","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 1.253 ms; its compute roofline is 0.4167 ms.","6 launches take 0.9653 ms on the GPU; linear_add_kernel is 36% of the call."],"headroom":3.0078449045692346,"confidence":"low","steps":[],"critic":"rules"}}');
INSERT INTO "events" VALUES(454,8,'2026-12-25T17:42:49Z','model_call','{"id":5,"role":"generator","cost_usd":0.0}');
INSERT INTO "events" VALUES(456,8,'2026-12-25T17:42:51Z','experiment','{"number":15}');
INSERT INTO "events" VALUES(458,8,'2026-12-25T17:42:51Z','intent','{"id":19,"parent":null,"text":"Keep more of the first matmul''s operands in flight.","strategy":"tiling","group":"layer_norm_linear_gelu","origin":"model","priority":0.3078,"status":"done","attempts":3,"failures":0,"misses":2,"best_ms":1.2415040135383606,"best_experiment":13,"last_experiment":15}');
INSERT INTO "events" VALUES(459,8,'2026-12-25T17:42:51Z','progress','#15 a tile half as wide, in one more stage: discarded, 1.295 ms');
INSERT INTO "events" VALUES(460,8,'2026-12-25T17:42:53Z','diagnosis','{"number":15,"diagnosis":{"bottleneck":"compute","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 1.295 ms; its compute roofline is 0.4167 ms.","6 launches take 0.9916 ms on the GPU; layer_norm_linear_gelu_kernel is 40% of the call."],"headroom":3.107054526163555,"confidence":"low","steps":[],"critic":"rules"}}');
INSERT INTO "events" VALUES(462,8,'2026-12-25T17:42:53Z','model_call','{"id":6,"role":"planner","cost_usd":0.0}');
INSERT INTO "events" VALUES(463,8,'2026-12-25T17:42:53Z','progress','The planner changed nothing.');
INSERT INTO "events" VALUES(464,8,'2026-12-25T17:42:53Z','model_call','{"id":7,"role":"generator","cost_usd":0.0}');
INSERT INTO "events" VALUES(466,8,'2026-12-25T17:42:55Z','experiment','{"number":16}');
INSERT INTO "events" VALUES(469,8,'2026-12-25T17:42:55Z','intent','{"id":20,"parent":null,"text":"Fit two blocks of the second matmul on each multiprocessor.","strategy":"autotune space","group":"layer_norm_linear_gelu","origin":"model","priority":0.252,"status":"done","attempts":2,"failures":0,"misses":2,"best_ms":1.2534719705581665,"best_experiment":14,"last_experiment":16}');
INSERT INTO "events" VALUES(470,8,'2026-12-25T17:42:55Z','progress','#16 a tile half as wide: discarded, 1.319 ms');
INSERT INTO "events" VALUES(471,8,'2026-12-25T17:42:55Z','progress','Checking and timing the best candidate in a fresh process.');
INSERT INTO "events" VALUES(473,8,'2026-12-25T17:42:58Z','baselines','{"eager_ms":2.8808000087738037,"compile_ms":2.9925119876861572}');
CREATE TABLE experiments(
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, at TEXT NOT NULL,
    change TEXT NOT NULL, plan TEXT NOT NULL, source TEXT NOT NULL REFERENCES sources,
    time_ms REAL, correct INTEGER, feedback TEXT NOT NULL, kept INTEGER NOT NULL, number INTEGER, parent INTEGER, intent INTEGER, generator TEXT NOT NULL DEFAULT 'compiler', reasoning TEXT NOT NULL DEFAULT '', details TEXT NOT NULL DEFAULT '{}', profile TEXT NOT NULL DEFAULT 'null', diagnosis TEXT NOT NULL DEFAULT 'null');
INSERT INTO "experiments" VALUES(15,2,'2026-12-25T16:42:30Z','fused kernels, schedules 1 of 5','{"version":1,"precision":"default","rewrites":[],"methods":{"add":"kernel","add_1":"kernel","native_batch_norm_legit_functional":"kernel","relu":"kernel"},"groups":[{"name":"add","operators":["aten.add"],"family":"pointwise","backend":"triton","layout":[[]],"schedule":{"block_cols":1,"block_rows":1,"columns":0,"warps":4}},{"name":"native_batch_norm_legit_functional_add_relu","operators":["aten._native_batch_norm_legit_functional","aten.add","aten.relu"],"family":"reduction","backend":"triton","layout":[[1],[1],[802816,3136,56,1]],"schedule":{"block_cols":4096,"block_rows":1,"splits":9,"warps":16}}]}','9b13f04b42ded3ffc270eeaabf8c0244',1.3930879831314086914e+00,NULL,'add 0.003456 ms, native_batch_norm_legit_functional_add_relu 1.333 ms',0,1,NULL,1,'compiler','It is next in the compiler''s order.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.1321168545107595,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"add","time_ms":0.003456000005826354},{"name":"native_batch_norm_legit_functional_add_relu","time_ms":1.332703948020935}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 1.393 ms; its memory roofline is 0.1841 ms.","2 launches take 1.336 ms on the GPU; native_batch_norm_legit_functional_add_relu is 96% of the call."],"headroom":7.569056981435785,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(16,2,'2026-12-25T16:42:30Z','fused kernels, schedules 2 of 5','{"version":1,"precision":"default","rewrites":[],"methods":{"add":"kernel","add_1":"kernel","native_batch_norm_legit_functional":"kernel","relu":"kernel"},"groups":[{"name":"add","operators":["aten.add"],"family":"pointwise","backend":"triton","layout":[[]],"schedule":{"block_cols":1,"block_rows":1,"columns":0,"warps":4}},{"name":"native_batch_norm_legit_functional_add_relu","operators":["aten._native_batch_norm_legit_functional","aten.add","aten.relu"],"family":"reduction","backend":"triton","layout":[[1],[1],[802816,3136,56,1]],"schedule":{"block_cols":2048,"block_rows":1,"splits":17,"warps":4}}]}','ee3260d09d2008096964c54baaab3de2',4.26304012537002563476e-01,NULL,'add 0.003456 ms, native_batch_norm_legit_functional_add_relu 0.4166 ms',0,2,1,1,'compiler','It is next in the compiler''s order.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.4317350927399127,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"add","time_ms":0.003456000005826354},{"name":"native_batch_norm_legit_functional_add_relu","time_ms":0.4166080057621002}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 0.4263 ms; its memory roofline is 0.1841 ms.","2 launches take 0.4201 ms on the GPU; native_batch_norm_legit_functional_add_relu is 98% of the call."],"headroom":2.316235156270754,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(17,2,'2026-12-25T16:42:30Z','fused kernels, schedules 3 of 5','{"version":1,"precision":"default","rewrites":[],"methods":{"add":"kernel","add_1":"kernel","native_batch_norm_legit_functional":"kernel","relu":"kernel"},"groups":[{"name":"add","operators":["aten.add"],"family":"pointwise","backend":"triton","layout":[[]],"schedule":{"block_cols":1,"block_rows":1,"columns":0,"warps":4}},{"name":"native_batch_norm_legit_functional_add_relu","operators":["aten._native_batch_norm_legit_functional","aten.add","aten.relu"],"family":"reduction","backend":"triton","layout":[[1],[1],[802816,3136,56,1]],"schedule":{"block_cols":2048,"block_rows":1,"splits":49,"warps":8}}]}','f4d0a469f1e1c8f54952f3f257bf1801',2.02371191978454589843e+00,NULL,'add 0.00368 ms, native_batch_norm_legit_functional_add_relu 1.782 ms',0,3,2,1,'compiler','It is next in the compiler''s order.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.09094693794542387,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"add","time_ms":0.0036800000816583633},{"name":"native_batch_norm_legit_functional_add_relu","time_ms":1.78220796585083}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 2.024 ms; its memory roofline is 0.1841 ms.","2 launches take 1.786 ms on the GPU; native_batch_norm_legit_functional_add_relu is 88% of the call."],"headroom":10.995422414332275,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(18,2,'2026-12-25T16:42:30Z','fused kernels, schedules 4 of 5','{"version":1,"precision":"default","rewrites":[],"methods":{"add":"kernel","add_1":"kernel","native_batch_norm_legit_functional":"kernel","relu":"kernel"},"groups":[{"name":"add","operators":["aten.add"],"family":"pointwise","backend":"triton","layout":[[]],"schedule":{"block_cols":1,"block_rows":1,"columns":0,"warps":4}},{"name":"native_batch_norm_legit_functional_add_relu","operators":["aten._native_batch_norm_legit_functional","aten.add","aten.relu"],"family":"reduction","backend":"triton","layout":[[1],[1],[802816,3136,56,1]],"schedule":{"block_cols":8192,"block_rows":1,"splits":2,"warps":32}}]}','5cac12df96a1598c80c109782c66671a',3.11360001564025878906e-01,NULL,'add 0.003456 ms, native_batch_norm_legit_functional_add_relu 0.301 ms',0,4,3,1,'compiler','It is next in the compiler''s order.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.5911176819872056,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"add","time_ms":0.003456000005826354},{"name":"native_batch_norm_legit_functional_add_relu","time_ms":0.3009600043296814}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 0.3114 ms; its memory roofline is 0.1841 ms.","2 launches take 0.3044 ms on the GPU; native_batch_norm_legit_functional_add_relu is 97% of the call."],"headroom":1.691710518010937,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(19,2,'2026-12-25T16:42:30Z','fused kernels, schedules 5 of 5','{"version":1,"precision":"default","rewrites":[],"methods":{"add":"kernel","add_1":"kernel","native_batch_norm_legit_functional":"kernel","relu":"kernel"},"groups":[{"name":"add","operators":["aten.add"],"family":"pointwise","backend":"triton","layout":[[]],"schedule":{"block_cols":1,"block_rows":1,"columns":0,"warps":4}},{"name":"native_batch_norm_legit_functional_add_relu","operators":["aten._native_batch_norm_legit_functional","aten.add","aten.relu"],"family":"reduction","backend":"triton","layout":[[1],[1],[802816,3136,56,1]],"schedule":{"block_cols":16384,"block_rows":1,"splits":1,"warps":32}}]}','caf90ea595290dbb9548410f51b731d3',2.95935988426208496093e-01,NULL,'add 0.003456 ms, native_batch_norm_legit_functional_add_relu 0.283 ms',0,5,4,1,'compiler','It is next in the compiler''s order.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.6219263948492448,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"add","time_ms":0.003456000005826354},{"name":"native_batch_norm_legit_functional_add_relu","time_ms":0.28303998708724976}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 0.2959 ms; its memory roofline is 0.1841 ms.","2 launches take 0.2865 ms on the GPU; native_batch_norm_legit_functional_add_relu is 96% of the call."],"headroom":1.6079073155311254,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(20,2,'2026-12-25T16:42:30Z','PyTorch alone, schedules 1 of 1','{"version":1,"precision":"default","rewrites":[],"methods":{"add":"pytorch","add_1":"pytorch","native_batch_norm_legit_functional":"pytorch","relu":"pytorch"},"groups":[{"name":"add","operators":["aten.add"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"native_batch_norm_legit_functional","operators":["aten._native_batch_norm_legit_functional"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"add_2","operators":["aten.add"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"relu","operators":["aten.relu"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"}]}','dbc75f37eb8ccd42c429f8df504ac371',7.74335980415344238281e-01,NULL,'add 0.003552 ms, native_batch_norm_legit_functional 0.2521 ms, add_2 0.2057 ms, relu 0.1386 ms',0,6,NULL,3,'compiler','It is next in the compiler''s order.','{"strategy":"PyTorch alone","stage":"timed","roofline_frac":0.23768804116442754,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"add","time_ms":0.0035520000383257866},{"name":"native_batch_norm_legit_functional","time_ms":0.2520639896392822},{"name":"add_2","time_ms":0.2056960016489029},{"name":"relu","time_ms":0.1385599970817566}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"100% of the GPU''s time in kernels of PyTorch and its libraries: each makes its own pass over memory; fold them into your kernels.","evidence":["The call takes 0.7743 ms; its memory roofline is 0.1841 ms.","4 launches take 0.5999 ms on the GPU; native_batch_norm_legit_functional is 33% of the call."],"headroom":4.207195259387161,"confidence":"low","steps":[{"id":"absorb-library-calls","bottleneck":"memory","kernel":"","evidence":"100% of the GPU''s time in kernels of PyTorch and its libraries","advice":"each makes its own pass over memory; fold them into your kernels","weight":0.22869358765067171}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(21,2,'2026-12-25T16:42:30Z','fused kernels, best schedules','{"version":1,"precision":"default","rewrites":[],"methods":{"add":"kernel","add_1":"kernel","native_batch_norm_legit_functional":"kernel","relu":"kernel"},"groups":[{"name":"add","operators":["aten.add"],"family":"pointwise","backend":"triton","layout":[[]],"schedule":{"block_cols":1,"block_rows":1,"columns":0,"warps":4}},{"name":"native_batch_norm_legit_functional_add_relu","operators":["aten._native_batch_norm_legit_functional","aten.add","aten.relu"],"family":"reduction","backend":"triton","layout":[[1],[1],[802816,3136,56,1]],"schedule":{"block_cols":16384,"block_rows":1,"splits":1,"warps":32}}]}','caf90ea595290dbb9548410f51b731d3',2.95103996992111206054e-01,1,'',1,7,5,1,'compiler','Its steps add up to a time near the best, so it is checked.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.6236798019139665,"cost_usd":0.0,"passes_kernelbench":true,"written":false,"steps":[{"name":"add","time_ms":0.003456000005826354},{"name":"native_batch_norm_legit_functional_add_relu","time_ms":0.28303998708724976}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 0.2865 ms; its memory roofline is 0.1841 ms.","2 launches take 0.2865 ms on the GPU; native_batch_norm_legit_functional_add_relu is 99% of the call."],"headroom":1.556617010209061,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(23,6,'2026-12-25T16:42:57Z','fused kernels, schedules 1 of 3','{"version":1,"precision":"default","rewrites":[],"methods":{"add":"kernel","add_1":"kernel","mean":"kernel","mul":"kernel","mul_1":"kernel","pow_1":"kernel","rsqrt":"kernel","to_copy":"kernel","to_copy_1":"kernel"},"groups":[{"name":"add_to_copy_pow","operators":["aten.add","aten._to_copy","aten.pow","aten.mean","aten.add","aten.rsqrt","aten.mul","aten._to_copy","aten.mul"],"family":"reduction","backend":"triton","layout":[[4096,1],[4096,1]],"schedule":{"block_cols":4096,"block_rows":1,"splits":1,"warps":8}}]}','c0acce4bb99294337e09368cc087d43e',1.82431995868682861328e-01,NULL,'add_to_copy_pow 0.1805 ms',0,1,NULL,1,'compiler','It is next in the compiler''s order.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.8784775847096294,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"add_to_copy_pow","time_ms":0.18051199615001678}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"88% of the memory roofline: it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much.","evidence":["The call takes 0.1824 ms; its memory roofline is 0.1603 ms.","1 launch takes 0.1805 ms on the GPU; add_to_copy_pow is 99% of the call."],"headroom":1.1383329721845303,"confidence":"low","steps":[{"id":"at-roof","bottleneck":"memory","kernel":"","evidence":"88% of the memory roofline","advice":"it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much","weight":1.0}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(24,6,'2026-12-25T16:42:57Z','fused kernels, schedules 2 of 3','{"version":1,"precision":"default","rewrites":[],"methods":{"add":"kernel","add_1":"kernel","mean":"kernel","mul":"kernel","mul_1":"kernel","pow_1":"kernel","rsqrt":"kernel","to_copy":"kernel","to_copy_1":"kernel"},"groups":[{"name":"add_to_copy_pow","operators":["aten.add","aten._to_copy","aten.pow","aten.mean","aten.add","aten.rsqrt","aten.mul","aten._to_copy","aten.mul"],"family":"reduction","backend":"triton","layout":[[4096,1],[4096,1]],"schedule":{"block_cols":4096,"block_rows":1,"splits":1,"warps":4}}]}','227dd907f762662a261e7685d4a7c04e',4.26784008741378784179e-01,NULL,'add_to_copy_pow 0.1814 ms',0,2,1,1,'compiler','It is next in the compiler''s order.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.37551177134566194,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"add_to_copy_pow","time_ms":0.18143999576568604}],"spec":"","verdict":null}','null','{"bottleneck":"launch","summary":"One kernel of 181.4 us in a call of 426.8 us: launching costs more than the work; do less on the host in forward, or give each call more work.","evidence":["The call takes 0.4268 ms; its memory roofline is 0.1603 ms.","1 launch takes 0.1814 ms on the GPU; add_to_copy_pow is 43% of the call."],"headroom":2.6630323635833273,"confidence":"low","steps":[{"id":"trim-launch","bottleneck":"launch","kernel":"","evidence":"One kernel of 181.4 us in a call of 426.8 us","advice":"launching costs more than the work; do less on the host in forward, or give each call more work","weight":0.5795531414242314}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(25,6,'2026-12-25T16:42:57Z','fused kernels, schedules 3 of 3','{"version":1,"precision":"default","rewrites":[],"methods":{"add":"kernel","add_1":"kernel","mean":"kernel","mul":"kernel","mul_1":"kernel","pow_1":"kernel","rsqrt":"kernel","to_copy":"kernel","to_copy_1":"kernel"},"groups":[{"name":"add_to_copy_pow","operators":["aten.add","aten._to_copy","aten.pow","aten.mean","aten.add","aten.rsqrt","aten.mul","aten._to_copy","aten.mul"],"family":"reduction","backend":"triton","layout":[[4096,1],[4096,1]],"schedule":{"block_cols":4096,"block_rows":1,"splits":1,"warps":16}}]}','b2c02453da193d2f21114d8fa931e43e',1.82336002588272094726e-01,NULL,'add_to_copy_pow 0.1817 ms',0,3,2,1,'compiler','It is next in the compiler''s order.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.8789400712395882,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"add_to_copy_pow","time_ms":0.18172800540924072}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"88% of the memory roofline: it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much.","evidence":["The call takes 0.1823 ms; its memory roofline is 0.1603 ms.","1 launch takes 0.1817 ms on the GPU; add_to_copy_pow is 100% of the call."],"headroom":1.1377339965734847,"confidence":"low","steps":[{"id":"at-roof","bottleneck":"memory","kernel":"","evidence":"88% of the memory roofline","advice":"it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much","weight":1.0}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(26,6,'2026-12-25T16:42:57Z','PyTorch alone, schedules 1 of 1','{"version":1,"precision":"default","rewrites":[],"methods":{"add":"pytorch","add_1":"pytorch","mean":"pytorch","mul":"pytorch","mul_1":"pytorch","pow_1":"pytorch","rsqrt":"pytorch","to_copy":"pytorch","to_copy_1":"pytorch"},"groups":[{"name":"add","operators":["aten.add"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"to_copy","operators":["aten._to_copy"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"pow","operators":["aten.pow"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"mean","operators":["aten.mean"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"add_2","operators":["aten.add"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"rsqrt","operators":["aten.rsqrt"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"mul","operators":["aten.mul"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"to_copy_2","operators":["aten._to_copy"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"mul_2","operators":["aten.mul"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"}]}','85ff29793b37c2b9e5b1282866621be4',1.30304002761840820312e+00,NULL,'add 0.1369 ms, to_copy 0.207 ms, pow 0.1819 ms, mean 0.1041 ms, add_2 0.003808 ms, rsqrt 0.00368 ms, mul 0.2235 ms, to_copy_2 0.1355 ms, mul_2 0.1723 ms',0,4,NULL,3,'compiler','It is next in the compiler''s order.','{"strategy":"PyTorch alone","stage":"timed","roofline_frac":0.1229911711901839,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"add","time_ms":0.13686400651931763},{"name":"to_copy","time_ms":0.2069759964942932},{"name":"pow","time_ms":0.18188799917697906},{"name":"mean","time_ms":0.10412800312042236},{"name":"add_2","time_ms":0.0038079998921602964},{"name":"rsqrt","time_ms":0.0036800000816583633},{"name":"mul","time_ms":0.2234559953212738},{"name":"to_copy_2","time_ms":0.13548800349235535},{"name":"mul_2","time_ms":0.17231999337673187}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"100% of the GPU''s time in kernels of PyTorch and its libraries: each makes its own pass over memory; fold them into your kernels.","evidence":["The call takes 1.303 ms; its memory roofline is 0.1603 ms.","9 launches take 1.169 ms on the GPU; mul is 17% of the call."],"headroom":8.1306649113348,"confidence":"low","steps":[{"id":"absorb-library-calls","bottleneck":"memory","kernel":"","evidence":"100% of the GPU''s time in kernels of PyTorch and its libraries","advice":"each makes its own pass over memory; fold them into your kernels","weight":0.2631026486429448}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(27,6,'2026-12-25T16:42:58Z','fused kernels, best schedules','{"version":1,"precision":"default","rewrites":[],"methods":{"add":"kernel","add_1":"kernel","mean":"kernel","mul":"kernel","mul_1":"kernel","pow_1":"kernel","rsqrt":"kernel","to_copy":"kernel","to_copy_1":"kernel"},"groups":[{"name":"add_to_copy_pow","operators":["aten.add","aten._to_copy","aten.pow","aten.mean","aten.add","aten.rsqrt","aten.mul","aten._to_copy","aten.mul"],"family":"reduction","backend":"triton","layout":[[4096,1],[4096,1]],"schedule":{"block_cols":4096,"block_rows":1,"splits":1,"warps":8}}]}','c0acce4bb99294337e09368cc087d43e',1.81951999664306640625e-01,1,'',1,5,3,1,'compiler','Its steps add up to a time near the best, so it is checked.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.8807950415502697,"cost_usd":0.0,"passes_kernelbench":true,"written":false,"steps":[{"name":"add_to_copy_pow","time_ms":0.18051199615001678}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"89% of the memory roofline: it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much.","evidence":["The call takes 0.1805 ms; its memory roofline is 0.1603 ms.","1 launch takes 0.1805 ms on the GPU; add_to_copy_pow is 100% of the call."],"headroom":1.1263526231457803,"confidence":"low","steps":[{"id":"at-roof","bottleneck":"memory","kernel":"","evidence":"89% of the memory roofline","advice":"it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much","weight":1.0}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(28,4,'2026-12-25T16:43:04Z','fused kernels, schedules 1 of 3','{"version":1,"precision":"default","rewrites":[],"methods":{"gelu":"kernel","layer_norm":"kernel"},"groups":[{"name":"layer_norm_gelu","operators":["aten.layer_norm","aten.gelu"],"family":"reduction","backend":"triton","layout":[[2048,1]],"schedule":{"block_cols":2048,"block_rows":1,"splits":1,"warps":4}}]}','3bf4b14faafb509f8dd6b4c3fdaca157',1.84256002306938171386e-01,NULL,'layer_norm_gelu 0.1836 ms',0,1,NULL,1,'compiler','The skill library ranks it next.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.8697945384196428,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"layer_norm_gelu","time_ms":0.1836480051279068}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"87% of the memory roofline: it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much.","evidence":["The call takes 0.1843 ms; its memory roofline is 0.1603 ms.","1 launch takes 0.1836 ms on the GPU; layer_norm_gelu is 100% of the call."],"headroom":1.149696802898914,"confidence":"low","steps":[{"id":"at-roof","bottleneck":"memory","kernel":"","evidence":"87% of the memory roofline","advice":"it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much","weight":1.0}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(29,4,'2026-12-25T16:43:04Z','fused kernels, schedules 2 of 3','{"version":1,"precision":"default","rewrites":[],"methods":{"gelu":"kernel","layer_norm":"kernel"},"groups":[{"name":"layer_norm_gelu","operators":["aten.layer_norm","aten.gelu"],"family":"reduction","backend":"triton","layout":[[2048,1]],"schedule":{"block_cols":2048,"block_rows":2,"splits":1,"warps":4}}]}','eccf8c94f1035b21c3057bce2aa32823',3.72671991586685180664e-01,NULL,'layer_norm_gelu 0.1847 ms',0,2,1,1,'compiler','The skill library ranks it next.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.430042686586855,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"layer_norm_gelu","time_ms":0.1847040057182312}],"spec":"","verdict":null}','null','{"bottleneck":"launch","summary":"One kernel of 184.7 us in a call of 372.7 us: launching costs more than the work; do less on the host in forward, or give each call more work.","evidence":["The call takes 0.3727 ms; its memory roofline is 0.1603 ms.","1 launch takes 0.1847 ms on the GPU; layer_norm_gelu is 50% of the call."],"headroom":2.3253505551664153,"confidence":"low","steps":[{"id":"trim-launch","bottleneck":"launch","kernel":"","evidence":"One kernel of 184.7 us in a call of 372.7 us","advice":"launching costs more than the work; do less on the host in forward, or give each call more work","weight":0.509745809068312}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(30,4,'2026-12-25T16:43:04Z','fused kernels, schedules 3 of 3','{"version":1,"precision":"default","rewrites":[],"methods":{"gelu":"kernel","layer_norm":"kernel"},"groups":[{"name":"layer_norm_gelu","operators":["aten.layer_norm","aten.gelu"],"family":"reduction","backend":"triton","layout":[[2048,1]],"schedule":{"block_cols":2048,"block_rows":1,"splits":1,"warps":8}}]}','e47dc82ac700e51ee631bd89ed14752f',1.84095993638038635253e-01,NULL,'layer_norm_gelu 0.1836 ms',0,3,2,1,'compiler','The skill library ranks it next.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.8705505280724228,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"layer_norm_gelu","time_ms":0.18355199694633484}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"87% of the memory roofline: it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much.","evidence":["The call takes 0.1841 ms; its memory roofline is 0.1603 ms.","1 launch takes 0.1836 ms on the GPU; layer_norm_gelu is 100% of the call."],"headroom":1.1486984014749895,"confidence":"low","steps":[{"id":"at-roof","bottleneck":"memory","kernel":"","evidence":"87% of the memory roofline","advice":"it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much","weight":1.0}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(31,4,'2026-12-25T16:43:04Z','PyTorch alone, schedules 1 of 1','{"version":1,"precision":"default","rewrites":[],"methods":{"gelu":"pytorch","layer_norm":"pytorch"},"groups":[{"name":"layer_norm","operators":["aten.layer_norm"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"gelu","operators":["aten.gelu"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"}]}','e4ab24378d48f9c16db3f0171d2b321b',3.83839994668960571289e-01,NULL,'layer_norm 0.2035 ms, gelu 0.1802 ms',0,4,NULL,3,'compiler','The skill library ranks it next.','{"strategy":"PyTorch alone","stage":"timed","roofline_frac":0.4175303947047804,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"layer_norm","time_ms":0.20348800718784332},{"name":"gelu","time_ms":0.1802240014076233}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"100% of the GPU''s time in kernels of PyTorch and its libraries: each makes its own pass over memory; fold them into your kernels.","evidence":["The call takes 0.3838 ms; its memory roofline is 0.1603 ms.","2 launches take 0.3837 ms on the GPU; layer_norm is 53% of the call."],"headroom":2.3950352182313845,"confidence":"low","steps":[{"id":"absorb-library-calls","bottleneck":"memory","kernel":"","evidence":"100% of the GPU''s time in kernels of PyTorch and its libraries","advice":"each makes its own pass over memory; fold them into your kernels","weight":0.1747408815885659}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(32,4,'2026-12-25T16:43:04Z','fused kernels, best schedules','{"version":1,"precision":"default","rewrites":[],"methods":{"gelu":"kernel","layer_norm":"kernel"},"groups":[{"name":"layer_norm_gelu","operators":["aten.layer_norm","aten.gelu"],"family":"reduction","backend":"triton","layout":[[2048,1]],"schedule":{"block_cols":2048,"block_rows":1,"splits":1,"warps":8}}]}','e47dc82ac700e51ee631bd89ed14752f',1.83967992663383483886e-01,1,'',1,5,3,1,'compiler','Its steps add up to a time near the best, so it is checked.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.8711562384161984,"cost_usd":0.0,"passes_kernelbench":true,"written":false,"steps":[{"name":"layer_norm_gelu","time_ms":0.18355199694633484}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"87% of the memory roofline: it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much.","evidence":["The call takes 0.1836 ms; its memory roofline is 0.1603 ms.","1 launch takes 0.1836 ms on the GPU; layer_norm_gelu is 100% of the call."],"headroom":1.1453040411859956,"confidence":"low","steps":[{"id":"at-roof","bottleneck":"memory","kernel":"","evidence":"87% of the memory roofline","advice":"it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much","weight":1.0}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(33,3,'2026-12-25T16:43:27Z','v0: the kernel as it was given','null','89d3ead6c5ba6a133054385310dac4c1',5.12944012880325317382e-01,1,'',1,1,NULL,NULL,'user','','{"strategy":"","stage":"timed","roofline_frac":0.07811031050819733,"cost_usd":0.0,"passes_kernelbench":true,"written":true,"steps":[],"spec":"version = 1\nentry = \"rms_norm\"\ngrid = [\"cdiv(rows, 256)\"]\nblock = [256]\narguments = [\n  { name = \"x\", dtype = \"float32\", shape = [\"rows\", \"columns\"] },\n  { name = \"gain\", dtype = \"float32\", shape = [\"columns\"] },\n  { name = \"y\", dtype = \"float32\", shape = [\"rows\", \"columns\"], role = \"out\" },\n  { name = \"rows\", dtype = \"int32\" },\n  { name = \"columns\", dtype = \"int32\" },\n]\n\n[sizes]\nrows = 16384\ncolumns = 1024\n","verdict":{"stage":"timed","feedback":"","warnings":[],"correct":true,"passes_default":true,"passes_kernelbench":true,"max_abs_err":7.62939453125e-06,"speedup":0.38881436849510026,"speedup_interval":[0.38831528488581357,0.38906569918706463],"speedup_vs_compile":0.09523066494030606,"speedup_vs_compile_interval":[0.09378217738009682,0.09587673085632872],"t_new_ms":0.5129440128803253,"t_ref_ms":0.19944000244140625,"t_compile_ms":0.048847999423742294,"samples":50,"baseline_errors":{},"baseline_compile_s":2.091335928000007,"t_min_ms":0.04006621611940298,"bound":"memory","flops":67141632.0,"bytes":134221824.0,"arithmetic_intensity":0.5002288748512314,"roofline_frac":0.07811031050819733,"ref_roofline_frac":0.20089358016917438,"details":{"seed":2526091052890193,"custom_share":1.0,"sandbox":"bubblewrap","compiled_before":false,"baselines":{"compile":{"compile_s":2.091335928000007,"relative_error":3.939407139004774e-08},"eager":{}},"custom_kernels":["rms_norm(float const*, float const*, float*, int, int)"],"tensor_core_types":[],"unexplained_ms":0.1915,"families":["the problem''s own","normal","negated","heavy-tailed","wide-range","non-finite"],"skipped_families":[],"settled_in_fp64":[],"constant_output":false,"seconds":{"other":0.043,"tidying":0.1366,"reference":0.421,"starting":0.0014,"import":0.1793,"building":0.0145,"comparing":0.133,"first call":0.05,"calls":0.0411,"torch.compile":4.8183,"timing":1.3702,"recording":0.0637}}}}','{"version":1,"depth":"counters","busy_ms":0.512294,"kernels":[{"name":"rms_norm","custom":true,"compiled":{"registers":31,"spill_bytes":0,"shared_bytes":0,"load_bytes":4,"store_bytes":4,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.512294,"blocks":64,"threads":256,"registers":31,"shared_bytes":0,"operator":"","proton_ms":null},"counters":{"bank_conflicts":0.0,"blocks_by_registers":8.0,"blocks_by_shared":32.0,"blocks_by_warps":8.0,"dram_pct":11.47,"dram_read_bytes":139063040.0,"dram_write_bytes":57584896.0,"fma_pct":0.32,"fp64_pct":0.0,"issue_pct":0.81,"l1_pct":37.93,"l2_hit_pct":86.53,"l2_pct":54.01,"load_sectors":34078720.0,"load_sectors_per_request":21.67,"load_used_pct":12.5,"local_load_sectors":0.0,"local_store_sectors":0.0,"occupancy_limit_pct":100.0,"occupancy_pct":12.46,"shared_pct":0.0,"shared_wavefronts":512.0,"sm_pct":2.01,"special_pct":0.0,"stall_barrier":0.0,"stall_lg_throttle":0.07,"stall_long_scoreboard":115.3,"stall_math_pipe_throttle":0.0,"stall_mio_throttle":0.0,"stall_not_selected":0.0,"stall_short_scoreboard":0.01,"stall_wait":2.49,"store_sectors":16777216.0,"store_sectors_per_request":32.0,"store_used_pct":12.5,"tensor_pct":0.0,"time_ns":511232.0,"waves":0.06}}],"gaps":[],"seconds":{"compiler":0.5216,"counters":6.7791,"other":0.0172,"timeline":0.043}}','{"bottleneck":"memory","summary":"DRAM at 11% of peak and 22 sectors per request, 12% of each used: loads are uncoalesced; let adjacent threads read adjacent columns.","evidence":["The call takes 0.5129 ms; its memory roofline is 0.04007 ms.","1 launch takes 0.5123 ms on the GPU; rms_norm is 100% of the call.","In rms_norm: DRAM throughput 11%; L2 hit rate 87%; SM throughput 2%; Tensor pipe 0%; Achieved occupancy 12%."],"headroom":12.802407178947963,"confidence":"high","steps":[{"id":"coalesce-loads","bottleneck":"memory","kernel":"rms_norm","evidence":"DRAM at 11% of peak and 22 sectors per request, 12% of each used","advice":"loads are uncoalesced; let adjacent threads read adjacent columns","weight":0.5855971841856941},{"id":"enlarge-grid","bottleneck":"occupancy","kernel":"rms_norm","evidence":"A grid of 64 for 132 SMs","advice":"the grid leaves SMs idle; use smaller tiles, or split the reduction among blocks","weight":0.5144987048802981},{"id":"coalesce-stores","bottleneck":"memory","kernel":"rms_norm","evidence":"DRAM at 11% of peak and 32 sectors per request, 12% of each used","advice":"stores are uncoalesced; let adjacent threads write adjacent columns, through a tile in shared memory if need be","weight":0.2882939983683417},{"id":"vectorize","bottleneck":"memory","kernel":"rms_norm","evidence":"DRAM at 11% of peak and loads of at most 4 bytes","advice":"too few bytes are in flight; let each thread load 16 aligned bytes","weight":0.26525343905660154},{"id":"hide-latency","bottleneck":"latency","kernel":"rms_norm","evidence":"DRAM at 11% of peak and 98% of stalls on memory","advice":"warps wait for one load at a time; unroll or prefetch, so that each has several in flight","weight":0.2021860796638887}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(34,7,'2026-12-25T16:43:28Z','fused kernels, schedules 1 of 3','{"version":1,"precision":"default","rewrites":[],"methods":{"mul":"kernel","silu":"kernel"},"groups":[{"name":"silu_mul","operators":["aten.silu","aten.mul"],"family":"pointwise","backend":"triton","layout":[[4096,1]],"schedule":{"block_cols":512,"block_rows":1,"columns":0,"warps":4}}]}','87e317d8ee72092ba54d280aafb1157c',2.68224000930786132812e-01,NULL,'silu_mul 0.2673 ms',0,1,NULL,1,'compiler','The skill library ranks it next.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.8962283753982417,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"silu_mul","time_ms":0.2672959864139557}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"90% of the memory roofline: it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much.","evidence":["The call takes 0.2682 ms; its memory roofline is 0.2404 ms.","1 launch takes 0.2673 ms on the GPU; silu_mul is 100% of the call."],"headroom":1.1157870331383417,"confidence":"low","steps":[{"id":"at-roof","bottleneck":"memory","kernel":"","evidence":"90% of the memory roofline","advice":"it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much","weight":1.0}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(35,7,'2026-12-25T16:43:28Z','fused kernels, schedules 2 of 3','{"version":1,"precision":"default","rewrites":[],"methods":{"mul":"kernel","silu":"kernel"},"groups":[{"name":"silu_mul","operators":["aten.silu","aten.mul"],"family":"pointwise","backend":"triton","layout":[[4096,1]],"schedule":{"block_cols":1024,"block_rows":1,"columns":0,"warps":4}}]}','b106f7a9326b25697c519bb87eec9d37',2.68287986516952514648e-01,NULL,'silu_mul 0.2689 ms',0,2,1,1,'compiler','The skill library ranks it next.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.8960146286006929,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"silu_mul","time_ms":0.26892799139022827}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"90% of the memory roofline: it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much.","evidence":["The call takes 0.2683 ms; its memory roofline is 0.2404 ms.","1 launch takes 0.2689 ms on the GPU; silu_mul is 100% of the call."],"headroom":1.1160532072581237,"confidence":"low","steps":[{"id":"at-roof","bottleneck":"memory","kernel":"","evidence":"90% of the memory roofline","advice":"it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much","weight":1.0}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(36,7,'2026-12-25T16:43:29Z','fused kernels, schedules 3 of 3','{"version":1,"precision":"default","rewrites":[],"methods":{"mul":"kernel","silu":"kernel"},"groups":[{"name":"silu_mul","operators":["aten.silu","aten.mul"],"family":"pointwise","backend":"triton","layout":[[4096,1]],"schedule":{"block_cols":4096,"block_rows":1,"columns":0,"warps":8}}]}','0fe6f45217ed80a0948bd93f7091c500',6.17760002613067626953e-01,NULL,'silu_mul 0.2703 ms',0,3,2,1,'compiler','The skill library ranks it next.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.3891316362020649,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"silu_mul","time_ms":0.27027198672294617}],"spec":"","verdict":null}','null','{"bottleneck":"launch","summary":"One kernel of 270.3 us in a call of 617.8 us: launching costs more than the work; do less on the host in forward, or give each call more work.","evidence":["The call takes 0.6178 ms; its memory roofline is 0.2404 ms.","1 launch takes 0.2703 ms on the GPU; silu_mul is 44% of the call."],"headroom":2.5698244680386986,"confidence":"low","steps":[{"id":"trim-launch","bottleneck":"launch","kernel":"","evidence":"One kernel of 270.3 us in a call of 617.8 us","advice":"launching costs more than the work; do less on the host in forward, or give each call more work","weight":0.5657342890634218}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(37,7,'2026-12-25T16:43:29Z','PyTorch alone, schedules 1 of 1','{"version":1,"precision":"default","rewrites":[],"methods":{"mul":"pytorch","silu":"pytorch"},"groups":[{"name":"silu","operators":["aten.silu"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"mul","operators":["aten.mul"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"}]}','2489799a4aa58ef30a1eb344576422c4',6.05791985988616943359e-01,NULL,'silu 0.2312 ms, mul 0.2953 ms',0,4,NULL,3,'compiler','The skill library ranks it next.','{"strategy":"PyTorch alone","stage":"timed","roofline_frac":0.3968193144792311,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"silu","time_ms":0.23119999468326569},{"name":"mul","time_ms":0.29526400566101074}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"100% of the GPU''s time in kernels of PyTorch and its libraries: each makes its own pass over memory; fold them into your kernels.","evidence":["The call takes 0.6058 ms; its memory roofline is 0.2404 ms.","2 launches take 0.5265 ms on the GPU; mul is 49% of the call."],"headroom":2.52003862592313,"confidence":"low","steps":[{"id":"absorb-library-calls","bottleneck":"memory","kernel":"","evidence":"100% of the GPU''s time in kernels of PyTorch and its libraries","advice":"each makes its own pass over memory; fold them into your kernels","weight":0.18095420565623066}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(38,7,'2026-12-25T16:43:29Z','fused kernels, best schedules','{"version":1,"precision":"default","rewrites":[],"methods":{"mul":"kernel","silu":"kernel"},"groups":[{"name":"silu_mul","operators":["aten.silu","aten.mul"],"family":"pointwise","backend":"triton","layout":[[4096,1]],"schedule":{"block_cols":512,"block_rows":1,"columns":0,"warps":4}}]}','87e317d8ee72092ba54d280aafb1157c',0.268095999956131,1,'',1,5,3,1,'compiler','Its steps add up to a time near the best, so it is checked.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.8966562747536343,"cost_usd":0.0,"passes_kernelbench":true,"written":false,"steps":[{"name":"silu_mul","time_ms":0.2672959864139557}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"90% of the memory roofline: it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much.","evidence":["The call takes 0.2673 ms; its memory roofline is 0.2404 ms.","1 launch takes 0.2673 ms on the GPU; silu_mul is 100% of the call."],"headroom":1.111926578589717,"confidence":"low","steps":[{"id":"at-roof","bottleneck":"memory","kernel":"","evidence":"90% of the memory roofline","advice":"it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much","weight":1.0}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(39,5,'2026-12-25T16:43:41Z','fused kernels, schedules 1 of 3','{"version":1,"precision":"default","rewrites":[],"methods":{"masked_fill":"kernel","mul":"kernel","softmax":"kernel"},"groups":[{"name":"mul_masked_fill_softmax","operators":["aten.mul","aten.masked_fill","aten.softmax"],"family":"reduction","backend":"triton","layout":[[16777216,1048576,1024,1]],"schedule":{"block_cols":1024,"block_rows":2,"splits":1,"warps":4}}]}','26dfa47da856a52edf0655c0d88b5179',3.93119990825653076171e-01,NULL,'mul_masked_fill_softmax 0.3578 ms',0,1,NULL,1,'compiler','The skill library ranks it next.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.8153296711333389,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"mul_masked_fill_softmax","time_ms":0.3577600121498108}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"82% of the memory roofline: it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much.","evidence":["The call takes 0.3931 ms; its memory roofline is 0.3205 ms.","1 launch takes 0.3578 ms on the GPU; mul_masked_fill_softmax is 91% of the call."],"headroom":1.2264977412265181,"confidence":"low","steps":[{"id":"at-roof","bottleneck":"memory","kernel":"","evidence":"82% of the memory roofline","advice":"it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much","weight":1.0}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(40,5,'2026-12-25T16:43:41Z','fused kernels, schedules 2 of 3','{"version":1,"precision":"default","rewrites":[],"methods":{"masked_fill":"kernel","mul":"kernel","softmax":"kernel"},"groups":[{"name":"mul_masked_fill_softmax","operators":["aten.mul","aten.masked_fill","aten.softmax"],"family":"reduction","backend":"triton","layout":[[16777216,1048576,1024,1]],"schedule":{"block_cols":1024,"block_rows":4,"splits":1,"warps":4}}]}','008b582f39e24ea750c1662e7f5551b8',3.58592003583908081054e-01,NULL,'mul_masked_fill_softmax 0.3579 ms',0,2,1,1,'compiler','The skill library ranks it next.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.8938358625747237,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"mul_masked_fill_softmax","time_ms":0.35788801312446594}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"89% of the memory roofline: it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much.","evidence":["The call takes 0.3586 ms; its memory roofline is 0.3205 ms.","1 launch takes 0.3579 ms on the GPU; mul_masked_fill_softmax is 100% of the call."],"headroom":1.1187736382823879,"confidence":"low","steps":[{"id":"at-roof","bottleneck":"memory","kernel":"","evidence":"89% of the memory roofline","advice":"it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much","weight":1.0}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(41,5,'2026-12-25T16:43:41Z','fused kernels, schedules 3 of 3','{"version":1,"precision":"default","rewrites":[],"methods":{"masked_fill":"kernel","mul":"kernel","softmax":"kernel"},"groups":[{"name":"mul_masked_fill_softmax","operators":["aten.mul","aten.masked_fill","aten.softmax"],"family":"reduction","backend":"triton","layout":[[16777216,1048576,1024,1]],"schedule":{"block_cols":1024,"block_rows":1,"splits":1,"warps":4}}]}','185f4a32d59ca43e20afa2e2a37355a2',3.58880013227462768554e-01,NULL,'mul_masked_fill_softmax 0.3569 ms',0,3,2,1,'compiler','The skill library ranks it next.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.8931185382917095,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"mul_masked_fill_softmax","time_ms":0.3569279909133911}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"89% of the memory roofline: it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much.","evidence":["The call takes 0.3589 ms; its memory roofline is 0.3205 ms.","1 launch takes 0.3569 ms on the GPU; mul_masked_fill_softmax is 99% of the call."],"headroom":1.1196722015341047,"confidence":"low","steps":[{"id":"at-roof","bottleneck":"memory","kernel":"","evidence":"89% of the memory roofline","advice":"it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much","weight":1.0}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(42,5,'2026-12-25T16:43:41Z','PyTorch alone, schedules 1 of 1','{"version":1,"precision":"default","rewrites":[],"methods":{"masked_fill":"pytorch","mul":"pytorch","softmax":"pytorch"},"groups":[{"name":"mul","operators":["aten.mul"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"masked_fill","operators":["aten.masked_fill"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"softmax","operators":["aten.softmax"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"}]}','5c61991c52b696182e3cf3a00ab8cb97',1.57155203819274902343e+00,NULL,'mul 0.3603 ms, masked_fill 0.8149 ms, softmax 0.368 ms',0,4,NULL,3,'compiler','The skill library ranks it next.','{"strategy":"PyTorch alone","stage":"timed","roofline_frac":0.2039527709209138,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"mul","time_ms":0.36025598645210266},{"name":"masked_fill","time_ms":0.8148800134658813},{"name":"softmax","time_ms":0.3680320084095001}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"100% of the GPU''s time in kernels of PyTorch and its libraries: each makes its own pass over memory; fold them into your kernels.","evidence":["The call takes 1.572 ms; its memory roofline is 0.3205 ms.","3 launches take 1.543 ms on the GPU; masked_fill is 52% of the call."],"headroom":4.903095925025541,"confidence":"low","steps":[{"id":"absorb-library-calls","bottleneck":"memory","kernel":"","evidence":"100% of the GPU''s time in kernels of PyTorch and its libraries","advice":"each makes its own pass over memory; fold them into your kernels","weight":0.23881416872372585}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(43,5,'2026-12-25T16:43:41Z','fused kernels, best schedules','{"version":1,"precision":"default","rewrites":[],"methods":{"masked_fill":"kernel","mul":"kernel","softmax":"kernel"},"groups":[{"name":"mul_masked_fill_softmax","operators":["aten.mul","aten.masked_fill","aten.softmax"],"family":"reduction","backend":"triton","layout":[[16777216,1048576,1024,1]],"schedule":{"block_cols":1024,"block_rows":1,"splits":1,"warps":4}}]}','185f4a32d59ca43e20afa2e2a37355a2',3.59135985374450683593e-01,1,'',1,5,3,1,'compiler','Its steps add up to a time near the best, so it is checked.','{"strategy":"fused kernels","stage":"timed","roofline_frac":0.8924819730933685,"cost_usd":0.0,"passes_kernelbench":true,"written":false,"steps":[{"name":"mul_masked_fill_softmax","time_ms":0.3569279909133911}],"spec":"","verdict":null}','null','{"bottleneck":"memory","summary":"90% of the memory roofline: it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much.","evidence":["The call takes 0.3569 ms; its memory roofline is 0.3205 ms.","1 launch takes 0.3569 ms on the GPU; mul_masked_fill_softmax is 100% of the call."],"headroom":1.113582073799811,"confidence":"low","steps":[{"id":"at-roof","bottleneck":"memory","kernel":"","evidence":"90% of the memory roofline","advice":"it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much","weight":1.0}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(45,3,'2026-12-25T16:44:04Z','v1: Give each row to a warp, not to a thread.','null','f324813a9ac19ab6baa971fabfd1a812',7.65760019421577453613e-02,1,'',1,2,1,NULL,'user','Bottleneck: occupancy
Evidence: A thread for each of 16,384 rows makes 64 blocks for 132 SMs, and a warp''s lanes read addresses
4 KiB apart.
Prediction: time_ms down to 0.1
Knowledge base: coalesced-access, warp-shuffle-reduction.','{"strategy":"","stage":"timed","roofline_frac":0.5232215720751169,"cost_usd":0.0,"passes_kernelbench":true,"written":true,"steps":[],"spec":"version = 1\nentry = \"rms_norm\"\ngrid = [\"cdiv(rows, 8)\"]\nblock = [256]\narguments = [\n  { name = \"x\", dtype = \"float32\", shape = [\"rows\", \"columns\"] },\n  { name = \"gain\", dtype = \"float32\", shape = [\"columns\"] },\n  { name = \"y\", dtype = \"float32\", shape = [\"rows\", \"columns\"], role = \"out\" },\n  { name = \"rows\", dtype = \"int32\" },\n  { name = \"columns\", dtype = \"int32\" },\n]\n\n[sizes]\nrows = 16384\ncolumns = 1024\n","verdict":{"stage":"timed","feedback":"","warnings":[],"correct":true,"passes_default":true,"passes_kernelbench":true,"max_abs_err":1.9073486328125e-06,"speedup":2.602173001628647,"speedup_interval":[2.584474902615126,2.6153201392058514],"speedup_vs_compile":0.635603827724009,"speedup_vs_compile_interval":[0.6258305590420528,0.6413431293875322],"t_new_ms":0.07657600194215775,"t_ref_ms":0.19926400482654572,"t_compile_ms":0.04867199994623661,"samples":50,"baseline_errors":{},"baseline_compile_s":1.0412778399999922,"t_min_ms":0.04006621611940298,"bound":"memory","flops":67141632.0,"bytes":134221824.0,"arithmetic_intensity":0.5002288748512314,"roofline_frac":0.5232215720751169,"ref_roofline_frac":0.20107101708750466,"details":{"seed":1547962394935763,"custom_share":1.0,"sandbox":"bubblewrap","compiled_before":false,"baselines":{"compile":{"compile_s":1.0412778399999922,"relative_error":3.9568931308475354e-08},"eager":{}},"custom_kernels":["rms_norm(float const*, float const*, float*, int, int)"],"tensor_core_types":[],"unexplained_ms":0.1934,"families":["the problem''s own","normal","negated","heavy-tailed","wide-range","non-finite"],"skipped_families":[],"settled_in_fp64":[],"constant_output":false,"seconds":{"other":0.0233,"tidying":0.1176,"reference":0.3399,"starting":0.0014,"import":0.2121,"building":0.0182,"comparing":0.1464,"first call":0.05,"calls":0.0369,"torch.compile":3.7289,"timing":1.2945,"recording":0.062}}}}','{"version":1,"depth":"counters","busy_ms":0.07334399999999999,"kernels":[{"name":"rms_norm","custom":true,"compiled":{"registers":31,"spill_bytes":0,"shared_bytes":0,"load_bytes":4,"store_bytes":4,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.07334399999999999,"blocks":2048,"threads":256,"registers":31,"shared_bytes":0,"operator":"","proton_ms":null},"counters":{"bank_conflicts":61.0,"blocks_by_registers":8.0,"blocks_by_shared":32.0,"blocks_by_warps":8.0,"dram_pct":65.81,"dram_read_bytes":98563328.0,"dram_write_bytes":49702400.0,"fma_pct":3.07,"fp64_pct":0.0,"issue_pct":9.03,"l1_pct":17.12,"l2_hit_pct":45.52,"l2_pct":69.28,"load_sectors":6291456.0,"load_sectors_per_request":4.0,"load_used_pct":100.0,"local_load_sectors":0.0,"local_store_sectors":0.0,"occupancy_limit_pct":100.0,"occupancy_pct":78.41,"shared_pct":0.56,"shared_wavefronts":98365.0,"sm_pct":12.57,"special_pct":0.56,"stall_barrier":0.0,"stall_lg_throttle":8.41,"stall_long_scoreboard":114.55,"stall_math_pipe_throttle":0.27,"stall_mio_throttle":2.54,"stall_not_selected":0.93,"stall_short_scoreboard":1.86,"stall_wait":2.55,"store_sectors":2097152.0,"store_sectors_per_request":4.0,"store_used_pct":100.0,"tensor_pct":0.05,"time_ns":67232.0,"waves":1.94}}],"gaps":[],"seconds":{"compiler":0.3533,"counters":5.9238,"other":0.0216,"timeline":0.0411}}','{"bottleneck":"latency","summary":"DRAM at 66% of peak and 87% of stalls on memory: warps wait for one load at a time; unroll or prefetch, so that each has several in flight.","evidence":["The call takes 0.07658 ms; its memory roofline is 0.04007 ms.","1 launch takes 0.07334 ms on the GPU; rms_norm is 96% of the call.","In rms_norm: DRAM throughput 66%; L2 hit rate 46%; SM throughput 13%; Tensor pipe 0%; Achieved occupancy 78%."],"headroom":1.9112361824722965,"confidence":"high","steps":[{"id":"hide-latency","bottleneck":"latency","kernel":"rms_norm","evidence":"DRAM at 66% of peak and 87% of stalls on memory","advice":"warps wait for one load at a time; unroll or prefetch, so that each has several in flight","weight":0.11568176466527014},{"id":"vectorize","bottleneck":"memory","kernel":"rms_norm","evidence":"DRAM at 66% of peak and loads of at most 4 bytes","advice":"too few bytes are in flight; let each thread load 16 aligned bytes","weight":0.0982408834256256}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(47,3,'2026-12-25T16:44:26Z','v2: Load and store four floats at once.','null','f8b9a2504cd999f3dce1d451d2bcd9a7',6.78080022335052490234e-02,1,'',1,3,2,NULL,'user','Bottleneck: memory
Evidence: Every access moves 4 bytes a lane, which keeps few bytes in flight.
Prediction: time_ms down
Knowledge base: vectorized-access.','{"strategy":"","stage":"timed","roofline_frac":0.5908774008918595,"cost_usd":0.0,"passes_kernelbench":true,"written":true,"steps":[],"spec":"version = 1\nentry = \"rms_norm\"\ngrid = [\"cdiv(rows, 8)\"]\nblock = [256]\nrequires = [\"columns % 4 == 0\"]\narguments = [\n  { name = \"x\", dtype = \"float32\", shape = [\"rows\", \"columns\"] },\n  { name = \"gain\", dtype = \"float32\", shape = [\"columns\"] },\n  { name = \"y\", dtype = \"float32\", shape = [\"rows\", \"columns\"], role = \"out\" },\n  { name = \"rows\", dtype = \"int32\" },\n  { name = \"columns\", dtype = \"int32\" },\n]\n\n[sizes]\nrows = 16384\ncolumns = 1024\n","verdict":{"stage":"timed","feedback":"","warnings":[],"correct":true,"passes_default":true,"passes_kernelbench":true,"max_abs_err":1.9073486328125e-06,"speedup":2.953751748702016,"speedup_interval":[2.9384399252053406,2.969883905461593],"speedup_vs_compile":0.7140160197146787,"speedup_vs_compile_interval":[0.7100870199783812,0.7229825263849082],"t_new_ms":0.06780800223350525,"t_ref_ms":0.20028800517320633,"t_compile_ms":0.04841599985957146,"samples":50,"baseline_errors":{},"baseline_compile_s":1.0883950840000125,"t_min_ms":0.04006621611940298,"bound":"memory","flops":67141632.0,"bytes":134221824.0,"arithmetic_intensity":0.5002288748512314,"roofline_frac":0.5908774008918595,"ref_roofline_frac":0.20004301348328007,"details":{"seed":2020066869008,"custom_share":1.0,"sandbox":"bubblewrap","compiled_before":false,"baselines":{"compile":{"compile_s":1.0883950840000125,"relative_error":3.9231325931800216e-08},"eager":{}},"custom_kernels":["rms_norm(float4 const*, float4 const*, float4*, int, int)"],"tensor_core_types":[],"unexplained_ms":0.0717,"families":["the problem''s own","normal","negated","heavy-tailed","wide-range","non-finite"],"skipped_families":[],"settled_in_fp64":[],"constant_output":false,"seconds":{"other":0.0226,"tidying":0.1256,"reference":0.3091,"starting":0.0014,"import":0.2089,"building":0.0166,"comparing":0.1458,"first call":0.0484,"calls":0.0395,"torch.compile":3.6853,"timing":1.3167,"recording":0.0584}}}}','{"version":1,"depth":"counters","busy_ms":0.067425,"kernels":[{"name":"rms_norm","custom":true,"compiled":{"registers":32,"spill_bytes":0,"shared_bytes":0,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.067425,"blocks":2048,"threads":256,"registers":32,"shared_bytes":0,"operator":"","proton_ms":null},"counters":{"bank_conflicts":55.0,"blocks_by_registers":8.0,"blocks_by_shared":32.0,"blocks_by_warps":8.0,"dram_pct":77.6,"dram_read_bytes":104821504.0,"dram_write_bytes":48712448.0,"fma_pct":3.26,"fp64_pct":0.0,"issue_pct":7.17,"l1_pct":16.32,"l2_hit_pct":44.13,"l2_pct":79.21,"load_sectors":6291456.0,"load_sectors_per_request":16.0,"load_used_pct":100.0,"local_load_sectors":0.0,"local_store_sectors":0.0,"occupancy_limit_pct":100.0,"occupancy_pct":82.46,"shared_pct":0.62,"shared_wavefronts":98359.0,"sm_pct":7.17,"special_pct":0.62,"stall_barrier":0.0,"stall_lg_throttle":0.58,"stall_long_scoreboard":154.56,"stall_math_pipe_throttle":0.45,"stall_mio_throttle":0.64,"stall_not_selected":0.77,"stall_short_scoreboard":1.59,"stall_wait":1.49,"store_sectors":2097152.0,"store_sectors_per_request":16.0,"store_used_pct":100.0,"tensor_pct":0.16,"time_ns":59040.0,"waves":1.94}}],"gaps":[],"seconds":{"compiler":0.3367,"counters":6.0918,"other":0.0204,"timeline":0.0409}}','{"bottleneck":"memory","summary":"No single fault stands out.","evidence":["The call takes 0.06781 ms; its memory roofline is 0.04007 ms.","1 launch takes 0.06742 ms on the GPU; rms_norm is 99% of the call.","In rms_norm: DRAM throughput 78%; L2 hit rate 44%; SM throughput 7%; Tensor pipe 0%; Achieved occupancy 82%."],"headroom":1.6923984543843078,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(48,3,'2026-12-25T17:42:10Z','v3: Hold the row in registers between the two passes.','null','bd88a255c73e62f3875bff06fe440b6f',4.92799989879131317138e-02,1,'',1,4,3,NULL,'user','Bottleneck: memory
Evidence: Each row is read twice. With up to 64 warps on an SM their rows come to 256 KiB, so L1 cannot
keep them all.
Prediction: time_ms down
Knowledge base: bytes-in-flight.','{"strategy":"","stage":"timed","roofline_frac":0.8130319996400567,"cost_usd":0.0,"passes_kernelbench":true,"written":true,"steps":[],"spec":"version = 1\nentry = \"rms_norm\"\ngrid = [\"cdiv(rows, 8)\"]\nblock = [256]\nrequires = [\"columns % 4 == 0\", \"columns <= 1024\"]\narguments = [\n  { name = \"x\", dtype = \"float32\", shape = [\"rows\", \"columns\"] },\n  { name = \"gain\", dtype = \"float32\", shape = [\"columns\"] },\n  { name = \"y\", dtype = \"float32\", shape = [\"rows\", \"columns\"], role = \"out\" },\n  { name = \"rows\", dtype = \"int32\" },\n  { name = \"columns\", dtype = \"int32\" },\n]\n\n[sizes]\nrows = 16384\ncolumns = 1024\n","verdict":{"stage":"timed","feedback":"","warnings":[],"correct":true,"passes_default":true,"passes_kernelbench":true,"max_abs_err":1.9073486328125e-06,"speedup":4.0542208152262775,"speedup_interval":[4.0025641220814645,4.0677302879601696],"speedup_vs_compile":0.98993506368334,"speedup_vs_compile_interval":[0.9707301030434724,0.9970845258958663],"t_new_ms":0.04927999898791313,"t_ref_ms":0.19979199767112732,"t_compile_ms":0.04878399893641472,"samples":50,"baseline_errors":{},"baseline_compile_s":2.654725370999998,"t_min_ms":0.04006621611940298,"bound":"memory","flops":67141632.0,"bytes":134221824.0,"arithmetic_intensity":0.5002288748512314,"roofline_frac":0.8130319996400567,"ref_roofline_frac":0.2005396441621,"details":{"seed":4183264517837590,"custom_share":1.0,"sandbox":"bubblewrap","compiled_before":false,"baselines":{"compile":{"compile_s":2.654725370999998,"relative_error":3.927343844116823e-08},"eager":{}},"custom_kernels":["rms_norm(float4 const*, float4 const*, float4*, int, int)"],"tensor_core_types":[],"unexplained_ms":0.1148,"host_ms":{"candidate":0.1512,"compile":0.3207,"eager":0.2113},"families":["the problem''s own","normal","negated","heavy-tailed","wide-range","non-finite"],"skipped_families":[],"settled_in_fp64":[],"constant_output":false,"seconds":{"other":0.0396,"tidying":0.1036,"reference":1.0648,"starting":0.0622,"import":0.5455,"building":0.0174,"comparing":0.2242,"first call":0.0522,"calls":0.0419,"torch.compile":5.2459,"timing":1.3577,"recording":0.0622}}}}','{"version":1,"depth":"counters","busy_ms":0.047968000000000004,"kernels":[{"name":"rms_norm","custom":true,"compiled":{"registers":55,"spill_bytes":0,"shared_bytes":0,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.047968000000000004,"blocks":2048,"threads":256,"registers":55,"shared_bytes":0,"operator":"","proton_ms":null},"counters":{"bank_conflicts":17.0,"blocks_by_registers":4.0,"blocks_by_shared":32.0,"blocks_by_warps":8.0,"dram_pct":78.84,"dram_read_bytes":67122688.0,"dram_write_bytes":45518080.0,"fma_pct":4.55,"fp64_pct":0.0,"issue_pct":8.72,"l1_pct":21.39,"l2_hit_pct":51.41,"l2_pct":81.14,"load_sectors":4194304.0,"load_sectors_per_request":16.0,"load_used_pct":100.0,"local_load_sectors":0.0,"local_store_sectors":0.0,"occupancy_limit_pct":50.0,"occupancy_pct":43.63,"shared_pct":0.89,"shared_wavefronts":98321.0,"sm_pct":8.72,"special_pct":0.89,"stall_barrier":0.0,"stall_lg_throttle":1.55,"stall_long_scoreboard":61.4,"stall_math_pipe_throttle":0.34,"stall_mio_throttle":0.87,"stall_not_selected":0.54,"stall_short_scoreboard":4.35,"stall_wait":0.93,"store_sectors":2097152.0,"store_sectors_per_request":16.0,"store_used_pct":100.0,"tensor_pct":0.07,"time_ns":42656.0,"waves":3.88}}],"gaps":[],"seconds":{"compiler":0.3173,"counters":8.1734,"other":0.0216,"timeline":0.0442}}','{"bottleneck":"memory","summary":"81% of the memory roofline: it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much.","evidence":["The call takes 0.04928 ms; its memory roofline is 0.04007 ms.","1 launch takes 0.04797 ms on the GPU; rms_norm is 97% of the call.","In rms_norm: DRAM throughput 79%; L2 hit rate 51%; SM throughput 9%; Tensor pipe 0%; Achieved occupancy 44%."],"headroom":1.229963888804767,"confidence":"high","steps":[{"id":"at-roof","bottleneck":"memory","kernel":"","evidence":"81% of the memory roofline","advice":"it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much","weight":1.0}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(49,8,'2026-12-25T17:42:25Z','matmul by split, schedules 1 of 3','{"version":2,"precision":"default","rewrites":[],"methods":{"add":"kernel","gelu":"kernel","layer_norm":"kernel","linear":"split","linear_1":"split"},"groups":[{"name":"layer_norm_linear","operators":["aten.layer_norm","aten.linear"],"family":"reduction","backend":"triton","layout":[[1,1],[1,1],[8388608,1024,1],[8388608,1024,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":1024,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_up_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,1024],[4194304,1,1024],[4096,4096,1],[4096,4096,1]],"schedule":{"block_cols":1024,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"layer_norm_linear_gelu","operators":["aten.layer_norm","aten.linear","aten.gelu"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[4096,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}},{"name":"prepare_gelu","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[33554432,4096,1],[33554432,4096,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":8}},{"name":"prepare_down_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,4096],[4194304,1,4096],[1024,1024,1],[1024,1024,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"linear_add","operators":["aten.linear","aten.add"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[1024,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}}]}','3c102ad5dde9f90fb91179f125d068f3',1.07039999961853027343e+00,NULL,'layer_norm_linear 0.02899 ms, prepare_up_weight 0.01552 ms, layer_norm_linear_gelu 0.374 ms, prepare_gelu 0.08922 ms, prepare_down_weight 0.01414 ms, linear_add 0.343 ms',0,1,NULL,1,'compiler','It is next in the compiler''s order.','{"strategy":"matmul by split","stage":"timed","roofline_frac":0.38932571332633925,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"layer_norm_linear","time_ms":0.028991999104619026},{"name":"prepare_up_weight","time_ms":0.015519999898970127},{"name":"layer_norm_linear_gelu","time_ms":0.3739840090274811},{"name":"prepare_gelu","time_ms":0.08921600133180618},{"name":"prepare_down_weight","time_ms":0.01414399966597557},{"name":"linear_add","time_ms":0.34300801157951355}],"spec":"","verdict":null}','null','{"bottleneck":"compute","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 1.07 ms; its compute roofline is 0.4167 ms.","6 launches take 0.8649 ms on the GPU; layer_norm_linear_gelu is 35% of the call."],"headroom":2.5685434220518166,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(50,8,'2026-12-25T17:42:25Z','matmul by split, schedules 2 of 3','{"version":2,"precision":"default","rewrites":[],"methods":{"add":"kernel","gelu":"kernel","layer_norm":"kernel","linear":"split","linear_1":"split"},"groups":[{"name":"layer_norm_linear","operators":["aten.layer_norm","aten.linear"],"family":"reduction","backend":"triton","layout":[[1,1],[1,1],[8388608,1024,1],[8388608,1024,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":1024,"block_rows":2,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_up_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,1024],[4194304,1,1024],[4096,4096,1],[4096,4096,1]],"schedule":{"block_cols":1024,"block_rows":2,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"layer_norm_linear_gelu","operators":["aten.layer_norm","aten.linear","aten.gelu"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[4096,1]],"schedule":{"block_k":32,"block_m":64,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":4,"swap":0,"tma":1,"warps":4}},{"name":"prepare_gelu","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[33554432,4096,1],[33554432,4096,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":16}},{"name":"prepare_down_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,4096],[4194304,1,4096],[1024,1024,1],[1024,1024,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":8}},{"name":"linear_add","operators":["aten.linear","aten.add"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[1024,1]],"schedule":{"block_k":32,"block_m":64,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":4,"swap":0,"tma":1,"warps":4}}]}','48f60b2627e36df34a33f6351c63bc5b',1.06128001213073730468e+00,NULL,'layer_norm_linear 0.02954 ms, prepare_up_weight 0.01482 ms, layer_norm_linear_gelu 0.4155 ms, prepare_gelu 0.08867 ms, prepare_down_weight 0.01462 ms, linear_add 0.4281 ms',0,2,1,1,'compiler','It is next in the compiler''s order.','{"strategy":"matmul by split","stage":"timed","roofline_frac":0.3926713389799155,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"layer_norm_linear","time_ms":0.02953599952161312},{"name":"prepare_up_weight","time_ms":0.014816000126302242},{"name":"layer_norm_linear_gelu","time_ms":0.4155200123786926},{"name":"prepare_gelu","time_ms":0.08867199718952179},{"name":"prepare_down_weight","time_ms":0.01462399959564209},{"name":"linear_add","time_ms":0.4280959963798523}],"spec":"","verdict":null}','null','{"bottleneck":"compute","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 1.061 ms; its compute roofline is 0.4167 ms.","6 launches take 0.9913 ms on the GPU; linear_add is 40% of the call."],"headroom":2.546659001387286,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(51,8,'2026-12-25T17:42:25Z','matmul by split, schedules 3 of 3','{"version":2,"precision":"default","rewrites":[],"methods":{"add":"kernel","gelu":"kernel","layer_norm":"kernel","linear":"split","linear_1":"split"},"groups":[{"name":"layer_norm_linear","operators":["aten.layer_norm","aten.linear"],"family":"reduction","backend":"triton","layout":[[1,1],[1,1],[8388608,1024,1],[8388608,1024,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":1024,"block_rows":4,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_up_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,1024],[4194304,1,1024],[4096,4096,1],[4096,4096,1]],"schedule":{"block_cols":1024,"block_rows":4,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"layer_norm_linear_gelu","operators":["aten.layer_norm","aten.linear","aten.gelu"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[4096,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}},{"name":"prepare_gelu","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[33554432,4096,1],[33554432,4096,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_down_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,4096],[4194304,1,4096],[1024,1024,1],[1024,1024,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":16}},{"name":"linear_add","operators":["aten.linear","aten.add"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[1024,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}}]}','bc3d7b5f86711d9f8d5866090473a047',9.38528001308441162109e-01,NULL,'layer_norm_linear 0.0305 ms, prepare_up_weight 0.01446 ms, layer_norm_linear_gelu 0.3713 ms, prepare_gelu 0.08822 ms, prepare_down_weight 0.01533 ms, linear_add 0.3433 ms',0,3,2,1,'compiler','It is next in the compiler''s order.','{"strategy":"matmul by split","stage":"timed","roofline_frac":0.44402963237645643,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"layer_norm_linear","time_ms":0.03049599938094616},{"name":"prepare_up_weight","time_ms":0.0144640002399683},{"name":"layer_norm_linear_gelu","time_ms":0.3712640106678009},{"name":"prepare_gelu","time_ms":0.08822400122880936},{"name":"prepare_down_weight","time_ms":0.01532800029963255},{"name":"linear_add","time_ms":0.34329599142074585}],"spec":"","verdict":null}','null','{"bottleneck":"compute","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 0.9385 ms; its compute roofline is 0.4167 ms.","6 launches take 0.8631 ms on the GPU; layer_norm_linear_gelu is 40% of the call."],"headroom":2.252101947899238,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(52,8,'2026-12-25T17:42:25Z','matmul by split_left_inline, schedules 1 of 3','{"version":2,"precision":"default","rewrites":[],"methods":{"add":"kernel","gelu":"kernel","layer_norm":"kernel","linear":"split","linear_1":"split_left_inline"},"groups":[{"name":"layer_norm_linear","operators":["aten.layer_norm","aten.linear"],"family":"reduction","backend":"triton","layout":[[1,1],[1,1],[8388608,1024,1],[8388608,1024,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":1024,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_up_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,1024],[4194304,1,1024],[4096,4096,1],[4096,4096,1]],"schedule":{"block_cols":1024,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"layer_norm_linear_gelu","operators":["aten.layer_norm","aten.linear","aten.gelu"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[4096,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}},{"name":"prepare_down_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,4096],[4194304,1,4096],[1024,1024,1],[1024,1024,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"linear_add","operators":["aten.linear","aten.add"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[1024,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}}]}','6f3b86f5b0adea7728b0dad05bdc3a9b',1.08393597602844238281e+00,NULL,'layer_norm_linear 0.02947 ms, prepare_up_weight 0.01523 ms, layer_norm_linear_gelu 0.3716 ms, prepare_down_weight 0.01341 ms, linear_add 0.438 ms',0,4,NULL,8,'compiler','It is next in the compiler''s order.','{"strategy":"matmul by split_left_inline","stage":"timed","roofline_frac":0.3844638914218145,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"layer_norm_linear","time_ms":0.029472000896930695},{"name":"prepare_up_weight","time_ms":0.015231999568641186},{"name":"layer_norm_linear_gelu","time_ms":0.3715519905090332},{"name":"prepare_down_weight","time_ms":0.013407999649643898},{"name":"linear_add","time_ms":0.43798398971557617}],"spec":"","verdict":null}','null','{"bottleneck":"compute","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 1.084 ms; its compute roofline is 0.4167 ms.","5 launches take 0.8676 ms on the GPU; linear_add is 40% of the call."],"headroom":2.601024497519977,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(53,8,'2026-12-25T17:42:25Z','matmul by split_left_inline, schedules 2 of 3','{"version":2,"precision":"default","rewrites":[],"methods":{"add":"kernel","gelu":"kernel","layer_norm":"kernel","linear":"split","linear_1":"split_left_inline"},"groups":[{"name":"layer_norm_linear","operators":["aten.layer_norm","aten.linear"],"family":"reduction","backend":"triton","layout":[[1,1],[1,1],[8388608,1024,1],[8388608,1024,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":1024,"block_rows":2,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_up_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,1024],[4194304,1,1024],[4096,4096,1],[4096,4096,1]],"schedule":{"block_cols":1024,"block_rows":2,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"layer_norm_linear_gelu","operators":["aten.layer_norm","aten.linear","aten.gelu"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[4096,1]],"schedule":{"block_k":32,"block_m":64,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":4,"swap":0,"tma":1,"warps":4}},{"name":"prepare_down_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,4096],[4194304,1,4096],[1024,1024,1],[1024,1024,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":8}},{"name":"linear_add","operators":["aten.linear","aten.add"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[1024,1]],"schedule":{"block_k":32,"block_m":64,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":4,"swap":0,"tma":1,"warps":4}}]}','a0c392ffa7f3e53447b10644bfeba3ab',1.17740797996521,NULL,'layer_norm_linear 0.02944 ms, prepare_up_weight 0.01491 ms, layer_norm_linear_gelu 0.4157 ms, prepare_down_weight 0.01299 ms, linear_add 0.4836 ms',0,5,4,8,'compiler','It is next in the compiler''s order.','{"strategy":"matmul by split_left_inline","stage":"timed","roofline_frac":0.3539420918552898,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"layer_norm_linear","time_ms":0.029440000653266907},{"name":"prepare_up_weight","time_ms":0.014911999925971031},{"name":"layer_norm_linear_gelu","time_ms":0.41571199893951416},{"name":"prepare_down_weight","time_ms":0.012992000207304955},{"name":"linear_add","time_ms":0.4835839867591858}],"spec":"","verdict":null}','null','{"bottleneck":"compute","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 1.177 ms; its compute roofline is 0.4167 ms.","5 launches take 0.9566 ms on the GPU; linear_add is 41% of the call."],"headroom":2.825320929641939,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(54,8,'2026-12-25T17:42:25Z','matmul by split_left_inline, schedules 3 of 3','{"version":2,"precision":"default","rewrites":[],"methods":{"add":"kernel","gelu":"kernel","layer_norm":"kernel","linear":"split","linear_1":"split_left_inline"},"groups":[{"name":"layer_norm_linear","operators":["aten.layer_norm","aten.linear"],"family":"reduction","backend":"triton","layout":[[1,1],[1,1],[8388608,1024,1],[8388608,1024,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":1024,"block_rows":4,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_up_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,1024],[4194304,1,1024],[4096,4096,1],[4096,4096,1]],"schedule":{"block_cols":1024,"block_rows":4,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"layer_norm_linear_gelu","operators":["aten.layer_norm","aten.linear","aten.gelu"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[4096,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}},{"name":"prepare_down_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,4096],[4194304,1,4096],[1024,1024,1],[1024,1024,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":16}},{"name":"linear_add","operators":["aten.linear","aten.add"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[1024,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}}]}','1421383a3111d43383e2c24e83dc490f',1.01404798030853271484e+00,NULL,'layer_norm_linear 0.0304 ms, prepare_up_weight 0.0143 ms, layer_norm_linear_gelu 0.3708 ms, prepare_down_weight 0.01318 ms, linear_add 0.4362 ms',0,6,5,8,'compiler','It is next in the compiler''s order.','{"strategy":"matmul by split_left_inline","stage":"timed","roofline_frac":0.41096107037184043,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"layer_norm_linear","time_ms":0.030400000512599945},{"name":"prepare_up_weight","time_ms":0.014303999952971935},{"name":"layer_norm_linear_gelu","time_ms":0.37084800004959106},{"name":"prepare_down_weight","time_ms":0.013183999806642532},{"name":"linear_add","time_ms":0.43619200587272644}],"spec":"","verdict":null}','null','{"bottleneck":"compute","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 1.014 ms; its compute roofline is 0.4167 ms.","5 launches take 0.8649 ms on the GPU; linear_add is 43% of the call."],"headroom":2.433320506721459,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(55,8,'2026-12-25T17:42:25Z','matmul by PyTorch, schedules 1 of 3','{"version":2,"precision":"default","rewrites":[],"methods":{"add":"kernel","gelu":"kernel","layer_norm":"kernel","linear":"pytorch","linear_1":"pytorch"},"groups":[{"name":"layer_norm","operators":["aten.layer_norm"],"family":"reduction","backend":"triton","layout":[[1024,1]],"schedule":{"block_cols":1024,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"linear","operators":["aten.linear"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"gelu","operators":["aten.gelu"],"family":"pointwise","backend":"triton","layout":[[4096,1]],"schedule":{"block_cols":512,"block_rows":1,"columns":0,"warps":4}},{"name":"linear_2","operators":["aten.linear"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"add","operators":["aten.add"],"family":"pointwise","backend":"triton","layout":[[1024,1]],"schedule":{"block_cols":512,"block_rows":1,"columns":0,"warps":4}}]}','c0e49c74ebd3b25fec61ebea0cf8657b',3.42662405967712402343e+00,NULL,'layer_norm 0.02768 ms, linear 1.377 ms, gelu 0.08944 ms, linear_2 1.343 ms, add 0.03293 ms',0,7,NULL,14,'compiler','It is next in the compiler''s order.','{"strategy":"matmul by PyTorch","stage":"timed","roofline_frac":0.12161656374853816,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"layer_norm","time_ms":0.02768000029027462},{"name":"linear","time_ms":1.3774399757385254},{"name":"gelu","time_ms":0.0894400030374527},{"name":"linear_2","time_ms":1.3434560298919678},{"name":"add","time_ms":0.03292800113558769}],"spec":"","verdict":null}','null','{"bottleneck":"compute","summary":"95% of the GPU''s time in kernels of PyTorch and its libraries: each makes its own pass over memory; fold them into your kernels.","evidence":["The call takes 3.427 ms; its compute roofline is 0.4167 ms.","5 launches take 2.871 ms on the GPU; linear is 40% of the call."],"headroom":8.222564173640535,"confidence":"low","steps":[{"id":"absorb-library-calls","bottleneck":"compute","kernel":"","evidence":"95% of the GPU''s time in kernels of PyTorch and its libraries","advice":"each makes its own pass over memory; fold them into your kernels","weight":0.2497425907338224}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(56,8,'2026-12-25T17:42:25Z','PyTorch alone, schedules 1 of 1','{"version":2,"precision":"default","rewrites":[],"methods":{"add":"pytorch","gelu":"pytorch","layer_norm":"pytorch","linear":"pytorch","linear_1":"pytorch"},"groups":[{"name":"layer_norm","operators":["aten.layer_norm"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"linear","operators":["aten.linear"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"gelu","operators":["aten.gelu"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"linear_2","operators":["aten.linear"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"},{"name":"add","operators":["aten.add"],"family":"pytorch","backend":"pytorch","reason":"no kernel was found to be faster"}]}','bd30061a1a0404e16dd20038c443147e',2.99808001518249511718e+00,NULL,'layer_norm 0.03453 ms, linear 1.377 ms, gelu 0.08989 ms, linear_2 1.343 ms, add 0.03325 ms',0,8,NULL,18,'compiler','It is next in the compiler''s order.','{"strategy":"PyTorch alone","stage":"timed","roofline_frac":0.13900037400123583,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"layer_norm","time_ms":0.03452799841761589},{"name":"linear","time_ms":1.3774720430374146},{"name":"gelu","time_ms":0.08988799899816513},{"name":"linear_2","time_ms":1.3433279991149902},{"name":"add","time_ms":0.03324799984693527}],"spec":"","verdict":null}','null','{"bottleneck":"compute","summary":"100% of the GPU''s time in kernels of PyTorch and its libraries: each makes its own pass over memory; fold them into your kernels.","evidence":["The call takes 2.998 ms; its compute roofline is 0.4167 ms.","5 launches take 2.878 ms on the GPU; linear is 46% of the call."],"headroom":7.194225247128538,"confidence":"low","steps":[{"id":"absorb-library-calls","bottleneck":"compute","kernel":"","evidence":"100% of the GPU''s time in kernels of PyTorch and its libraries","advice":"each makes its own pass over memory; fold them into your kernels","weight":0.25829988779962926}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(57,8,'2026-12-25T17:42:25Z','matmul by split, best schedules','{"version":2,"precision":"default","rewrites":[],"methods":{"add":"kernel","gelu":"kernel","layer_norm":"kernel","linear":"split","linear_1":"split"},"groups":[{"name":"layer_norm_linear","operators":["aten.layer_norm","aten.linear"],"family":"reduction","backend":"triton","layout":[[1,1],[1,1],[8388608,1024,1],[8388608,1024,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":1024,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_up_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,1024],[4194304,1,1024],[4096,4096,1],[4096,4096,1]],"schedule":{"block_cols":1024,"block_rows":4,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"layer_norm_linear_gelu","operators":["aten.layer_norm","aten.linear","aten.gelu"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[4096,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}},{"name":"prepare_gelu","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[33554432,4096,1],[33554432,4096,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_down_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,4096],[4194304,1,4096],[1024,1024,1],[1024,1024,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"linear_add","operators":["aten.linear","aten.add"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[1024,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}}]}','2480bd812199057a3ffdb593c6c361a5',9.4038397073745727539e-01,1,'',1,9,3,1,'compiler','Its steps add up to a time near the best, so it is checked.','{"strategy":"matmul by split","stage":"timed","roofline_frac":0.44315328245034946,"cost_usd":0.0,"passes_kernelbench":true,"written":false,"steps":[{"name":"layer_norm_linear","time_ms":0.028991999104619026},{"name":"prepare_up_weight","time_ms":0.0144640002399683},{"name":"layer_norm_linear_gelu","time_ms":0.3712640106678009},{"name":"prepare_gelu","time_ms":0.08822400122880936},{"name":"prepare_down_weight","time_ms":0.01414399966597557},{"name":"linear_add","time_ms":0.34300801157951355}],"spec":"","verdict":null}','null','{"bottleneck":"compute","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 0.8601 ms; its compute roofline is 0.4167 ms.","6 launches take 0.8601 ms on the GPU; layer_norm_linear_gelu is 43% of the call."],"headroom":2.0638957227937444,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(58,8,'2026-12-25T17:42:25Z','matmul by split_left_inline, best schedules','{"version":2,"precision":"default","rewrites":[],"methods":{"add":"kernel","gelu":"kernel","layer_norm":"kernel","linear":"split","linear_1":"split_left_inline"},"groups":[{"name":"layer_norm_linear","operators":["aten.layer_norm","aten.linear"],"family":"reduction","backend":"triton","layout":[[1,1],[1,1],[8388608,1024,1],[8388608,1024,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":1024,"block_rows":2,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_up_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,1024],[4194304,1,1024],[4096,4096,1],[4096,4096,1]],"schedule":{"block_cols":1024,"block_rows":4,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"layer_norm_linear_gelu","operators":["aten.layer_norm","aten.linear","aten.gelu"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[4096,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}},{"name":"prepare_down_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,4096],[4194304,1,4096],[1024,1024,1],[1024,1024,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":8}},{"name":"linear_add","operators":["aten.linear","aten.add"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[1024,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}}]}','e970c69dad85a13fc50a47398f15cc72',1.32339203357696533203e+00,NULL,'',0,10,6,8,'compiler','Its steps add up to a time near the best, so it is checked.','{"strategy":"matmul by split_left_inline","stage":"timed","roofline_frac":0.3148985582674367,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[{"name":"layer_norm_linear","time_ms":0.029440000653266907},{"name":"prepare_up_weight","time_ms":0.014303999952971935},{"name":"layer_norm_linear_gelu","time_ms":0.37084800004959106},{"name":"prepare_down_weight","time_ms":0.012992000207304955},{"name":"linear_add","time_ms":0.43619200587272644}],"spec":"","verdict":null}','null','{"bottleneck":"compute","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 0.8638 ms; its compute roofline is 0.4167 ms.","5 launches take 0.8638 ms on the GPU; linear_add is 50% of the call."],"headroom":2.072726252819754,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(59,8,'2026-12-25T17:42:27Z','the compiler''s best, judged afresh','{"version":2,"precision":"default","rewrites":[],"methods":{"add":"kernel","gelu":"kernel","layer_norm":"kernel","linear":"split","linear_1":"split"},"groups":[{"name":"layer_norm_linear","operators":["aten.layer_norm","aten.linear"],"family":"reduction","backend":"triton","layout":[[1,1],[1,1],[8388608,1024,1],[8388608,1024,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":1024,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_up_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,1024],[4194304,1,1024],[4096,4096,1],[4096,4096,1]],"schedule":{"block_cols":1024,"block_rows":4,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"layer_norm_linear_gelu","operators":["aten.layer_norm","aten.linear","aten.gelu"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[4096,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}},{"name":"prepare_gelu","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[33554432,4096,1],[33554432,4096,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_down_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,4096],[4194304,1,4096],[1024,1024,1],[1024,1024,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"linear_add","operators":["aten.linear","aten.add"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[1024,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}}]}','2480bd812199057a3ffdb593c6c361a5',1.20393598079681396484e+00,1,'',1,11,9,NULL,'compiler','','{"strategy":"","stage":"timed","roofline_frac":0.34614319203267424,"cost_usd":0.0,"passes_kernelbench":true,"written":false,"steps":[{"name":"layer_norm_linear","time_ms":0.028991999104619026},{"name":"prepare_up_weight","time_ms":0.0144640002399683},{"name":"layer_norm_linear_gelu","time_ms":0.3712640106678009},{"name":"prepare_gelu","time_ms":0.08822400122880936},{"name":"prepare_down_weight","time_ms":0.01414399966597557},{"name":"linear_add","time_ms":0.34300801157951355}],"spec":"","verdict":{"stage":"timed","feedback":"","warnings":[],"correct":true,"passes_default":true,"passes_kernelbench":true,"max_abs_err":5.7220458984375e-06,"speedup":2.496172574325845,"speedup_interval":[2.4424422365731533,2.595119976253507],"speedup_vs_compile":null,"speedup_vs_compile_interval":null,"t_new_ms":1.203935980796814,"t_ref_ms":3.0052319765090942,"t_compile_ms":null,"samples":8,"baseline_errors":{},"baseline_compile_s":0.0,"t_min_ms":0.41673424339599757,"bound":"compute","flops":137657073664.0,"bytes":100691968.0,"arithmetic_intensity":1367.1107676036286,"roofline_frac":0.34614319203267424,"ref_roofline_frac":0.13866957581094289,"details":{"seed":2538886156478878,"custom_share":null,"sandbox":"bubblewrap","compiled_before":false,"baselines":{"eager":{}},"unexplained_ms":-0.078,"host_ms":{"candidate":0.7501,"eager":0.4438},"families":["the problem''s own","normal","negated","heavy-tailed","wide-range","non-finite"],"skipped_families":[],"settled_in_fp64":[],"constant_output":false,"seconds":{"other":0.014,"tidying":0.112,"reference":0.0779,"starting":0.0014,"import":0.0416,"building":0.114,"comparing":0.0992,"first call":0.0625,"calls":0.0502,"timing":0.9208}}}}','{"version":1,"depth":"counters","busy_ms":0.8572919999999999,"kernels":[{"name":"layer_norm_linear_gelu_kernel","custom":true,"compiled":{"registers":217,"spill_bytes":0,"shared_bytes":196664,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":18,"tensor_core_types":["f16","tf32"]},"launches":{"count":1,"total_ms":0.37811700000000004,"blocks":2048,"threads":256,"registers":217,"shared_bytes":196664,"operator":"","proton_ms":null},"counters":{"bank_conflicts":427647.0,"blocks_by_registers":1.0,"blocks_by_shared":1.0,"blocks_by_warps":8.0,"dram_pct":22.53,"dram_read_bytes":163451904.0,"dram_write_bytes":121306368.0,"fma_pct":6.11,"fp64_pct":0.0,"issue_pct":23.91,"l1_pct":51.52,"l2_hit_pct":83.83,"l2_pct":53.1,"load_sectors":983040.0,"load_sectors_per_request":1.11,"load_used_pct":100.0,"local_load_sectors":0.0,"local_store_sectors":0.0,"occupancy_limit_pct":12.5,"occupancy_pct":12.45,"shared_pct":48.36,"shared_wavefronts":42095525.0,"sm_pct":57.82,"special_pct":2.41,"stall_barrier":3.38,"stall_lg_throttle":0.01,"stall_long_scoreboard":1.49,"stall_math_pipe_throttle":0.16,"stall_mio_throttle":0.17,"stall_not_selected":0.39,"stall_short_scoreboard":0.2,"stall_wait":0.87,"store_sectors":4194304.0,"store_sectors_per_request":16.0,"store_used_pct":100.0,"tensor_pct":57.82,"time_ns":377088.0,"waves":15.52}},{"name":"linear_add_kernel","custom":true,"compiled":{"registers":219,"spill_bytes":0,"shared_bytes":196664,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":18,"tensor_core_types":["f16","tf32"]},"launches":{"count":1,"total_ms":0.34170100000000003,"blocks":512,"threads":256,"registers":219,"shared_bytes":196664,"operator":"","proton_ms":null},"counters":{"bank_conflicts":258525.0,"blocks_by_registers":1.0,"blocks_by_shared":1.0,"blocks_by_warps":8.0,"dram_pct":26.29,"dram_read_bytes":277003520.0,"dram_write_bytes":28410368.0,"fma_pct":2.92,"fp64_pct":0.0,"issue_pct":19.18,"l1_pct":52.32,"l2_hit_pct":70.95,"l2_pct":56.08,"load_sectors":1294336.0,"load_sectors_per_request":4.51,"load_used_pct":100.0,"local_load_sectors":0.0,"local_store_sectors":0.0,"occupancy_limit_pct":12.5,"occupancy_pct":12.48,"shared_pct":51.1,"shared_wavefronts":40033883.0,"sm_pct":64.24,"special_pct":0.0,"stall_barrier":4.79,"stall_lg_throttle":0.06,"stall_long_scoreboard":1.93,"stall_math_pipe_throttle":0.22,"stall_mio_throttle":0.2,"stall_not_selected":0.36,"stall_short_scoreboard":0.12,"stall_wait":1.06,"store_sectors":1048576.0,"store_sectors_per_request":16.0,"store_used_pct":100.0,"tensor_pct":64.24,"time_ns":346624.0,"waves":3.88}},{"name":"prepare_gelu_kernel","custom":true,"compiled":{"registers":54,"spill_bytes":0,"shared_bytes":16,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.086529,"blocks":8192,"threads":128,"registers":54,"shared_bytes":16,"operator":"","proton_ms":null},"counters":{"bank_conflicts":12958.0,"blocks_by_registers":9.0,"blocks_by_shared":28.0,"blocks_by_warps":16.0,"dram_pct":87.33,"dram_read_bytes":134236160.0,"dram_write_bytes":112159488.0,"fma_pct":4.15,"fp64_pct":0.0,"issue_pct":14.39,"l1_pct":21.56,"l2_hit_pct":52.02,"l2_pct":83.35,"load_sectors":8388608.0,"load_sectors_per_request":32.0,"load_used_pct":50.0,"local_load_sectors":0.0,"local_store_sectors":0.0,"occupancy_limit_pct":56.25,"occupancy_pct":52.9,"shared_pct":4.02,"shared_wavefronts":887950.0,"sm_pct":15.42,"special_pct":0.0,"stall_barrier":4.39,"stall_lg_throttle":0.41,"stall_long_scoreboard":24.98,"stall_math_pipe_throttle":0.19,"stall_mio_throttle":3.57,"stall_not_selected":0.61,"stall_short_scoreboard":16.3,"stall_wait":1.01,"store_sectors":4210688.0,"store_sectors_per_request":15.12,"store_used_pct":99.66,"tensor_pct":0.0,"time_ns":84192.0,"waves":6.9}},{"name":"layer_norm_linear_kernel","custom":true,"compiled":{"registers":32,"spill_bytes":0,"shared_bytes":16,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.026976,"blocks":8192,"threads":128,"registers":32,"shared_bytes":16,"operator":"","proton_ms":null},"counters":{"bank_conflicts":15016.0,"blocks_by_registers":16.0,"blocks_by_shared":28.0,"blocks_by_warps":16.0,"dram_pct":62.15,"dram_read_bytes":33573120.0,"dram_write_bytes":13297920.0,"fma_pct":16.36,"fp64_pct":0.0,"issue_pct":37.69,"l1_pct":62.77,"l2_hit_pct":52.38,"l2_pct":76.23,"load_sectors":6291456.0,"load_sectors_per_request":32.0,"load_used_pct":50.0,"local_load_sectors":0.0,"local_store_sectors":0.0,"occupancy_limit_pct":100.0,"occupancy_pct":88.05,"shared_pct":28.1,"shared_wavefronts":1674626.0,"sm_pct":37.69,"special_pct":1.1,"stall_barrier":3.54,"stall_lg_throttle":0.02,"stall_long_scoreboard":14.12,"stall_math_pipe_throttle":0.37,"stall_mio_throttle":0.93,"stall_not_selected":1.48,"stall_short_scoreboard":8.13,"stall_wait":1.45,"store_sectors":1081344.0,"store_sectors_per_request":11.0,"store_used_pct":97.35,"tensor_pct":0.27,"time_ns":22560.0,"waves":3.88}},{"name":"prepare_up_weight_kernel","custom":true,"compiled":{"registers":56,"spill_bytes":0,"shared_bytes":64,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.012001,"blocks":1024,"threads":128,"registers":56,"shared_bytes":64,"operator":"","proton_ms":null},"counters":{}},{"name":"prepare_down_weight_kernel","custom":true,"compiled":{"registers":54,"spill_bytes":0,"shared_bytes":16,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.011968,"blocks":1024,"threads":128,"registers":54,"shared_bytes":16,"operator":"","proton_ms":null},"counters":{}}],"gaps":[],"seconds":{"compiler":0.6506,"counters":8.3972,"other":0.0228,"timeline":0.0463}}','{"bottleneck":"launch","summary":"6 launches of 142.9 us on average, and the GPU idle for 29% of the call: the call is launch-bound; fuse the kernels, or replay them as a CUDA graph.","evidence":["The call takes 1.204 ms; its compute roofline is 0.4167 ms.","6 launches take 0.8573 ms on the GPU; layer_norm_linear_gelu_kernel is 31% of the call.","In layer_norm_linear_gelu_kernel: DRAM throughput 23%; L2 hit rate 84%; SM throughput 58%; Tensor pipe 58%; Achieved occupancy 12%."],"headroom":2.8889778075011363,"confidence":"high","steps":[{"id":"fuse-launches","bottleneck":"launch","kernel":"","evidence":"6 launches of 142.9 us on average, and the GPU idle for 29% of the call","advice":"the call is launch-bound; fuse the kernels, or replay them as a CUDA graph","weight":0.2962316821537076},{"id":"feed-tensor-cores","bottleneck":"latency","kernel":"layer_norm_linear_gelu_kernel","evidence":"DRAM at 23% of peak and the tensor pipe at 58%","advice":"tensor cores wait for operands; use larger tiles, more stages and asynchronous copies","weight":0.03974208424964004},{"id":"feed-tensor-cores","bottleneck":"latency","kernel":"linear_add_kernel","evidence":"DRAM at 26% of peak and the tensor pipe at 64%","advice":"tensor cores wait for operands; use larger tiles, more stages and asynchronous copies","weight":0.030448199791934492}],"critic":"rules"}');
INSERT INTO "experiments" VALUES(60,8,'2026-12-25T17:42:39Z','eight stages in the first matmul','{"version":2,"precision":"default","rewrites":[],"methods":{"add":"kernel","gelu":"kernel","layer_norm":"kernel","linear":"split","linear_1":"split"},"groups":[{"name":"layer_norm_linear","operators":["aten.layer_norm","aten.linear"],"family":"reduction","backend":"triton","layout":[[1,1],[1,1],[8388608,1024,1],[8388608,1024,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":1024,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_up_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,1024],[4194304,1,1024],[4096,4096,1],[4096,4096,1]],"schedule":{"block_cols":1024,"block_rows":4,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"layer_norm_linear_gelu","operators":["aten.layer_norm","aten.linear","aten.gelu"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[4096,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":8,"swap":0,"tma":1,"warps":8}},{"name":"prepare_gelu","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[33554432,4096,1],[33554432,4096,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_down_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,4096],[4194304,1,4096],[1024,1024,1],[1024,1024,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"linear_add","operators":["aten.linear","aten.add"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[1024,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}}]}','2b6b7a10204b36ba5fcb8eb0e888f979',NULL,0,'line 454: OutOfResources: out of resource: shared memory, Required: 524416, Hardware limit: 232448. Reducing block sizes or `num_stages` may help.
    layer_norm_linear_gelu_kernel[(2048,)](',0,12,11,19,'vllm/scripted-replies','The matmuls take nearly all the time. A deeper pipeline hides more of their loads.','{"strategy":"tiling","stage":"compile","roofline_frac":null,"cost_usd":0.0,"passes_kernelbench":null,"written":false,"steps":[],"spec":"","verdict":{"stage":"compile","feedback":"line 454: OutOfResources: out of resource: shared memory, Required: 524416, Hardware limit: 232448. Reducing block sizes or `num_stages` may help.\n    layer_norm_linear_gelu_kernel[(2048,)](","warnings":[],"correct":false,"passes_default":null,"passes_kernelbench":null,"max_abs_err":null,"speedup":null,"speedup_interval":null,"speedup_vs_compile":null,"speedup_vs_compile_interval":null,"t_new_ms":null,"t_ref_ms":null,"t_compile_ms":null,"samples":0,"baseline_errors":{},"baseline_compile_s":0.0,"t_min_ms":0.41673424339599757,"bound":"compute","flops":137657073664.0,"bytes":100691968.0,"arithmetic_intensity":1367.1107676036286,"roofline_frac":null,"ref_roofline_frac":null,"details":{"seed":1537473297403561,"custom_share":null,"sandbox":"bubblewrap","compiled_before":false,"families":["the problem''s own"],"skipped_families":[],"settled_in_fp64":[],"constant_output":false,"seconds":{"other":0.0116,"tidying":0.108,"reference":0.0399,"starting":0.0017,"import":0.0979,"building":0.0995,"comparing":0.0027,"first call":1.9945}}}}','null','null');
INSERT INTO "experiments" VALUES(61,8,'2026-12-25T17:42:41Z','twice the stages, each half as deep','{"version":2,"precision":"default","rewrites":[],"methods":{"add":"kernel","gelu":"kernel","layer_norm":"kernel","linear":"split","linear_1":"split"},"groups":[{"name":"layer_norm_linear","operators":["aten.layer_norm","aten.linear"],"family":"reduction","backend":"triton","layout":[[1,1],[1,1],[8388608,1024,1],[8388608,1024,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":1024,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_up_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,1024],[4194304,1,1024],[4096,4096,1],[4096,4096,1]],"schedule":{"block_cols":1024,"block_rows":4,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"layer_norm_linear_gelu","operators":["aten.layer_norm","aten.linear","aten.gelu"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[4096,1]],"schedule":{"block_k":32,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":6,"swap":0,"tma":1,"warps":8}},{"name":"prepare_gelu","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[33554432,4096,1],[33554432,4096,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_down_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,4096],[4194304,1,4096],[1024,1024,1],[1024,1024,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"linear_add","operators":["aten.linear","aten.add"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[1024,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}}]}','658519e10bf7ed68755073d774483f7f',1.2415040135383605957e+00,1,'',0,13,11,19,'vllm/scripted-replies','A stage''s shared memory goes with block_k, so halving that pays for twice as many.','{"strategy":"tiling","stage":"timed","roofline_frac":0.33566886522443057,"cost_usd":0.0,"passes_kernelbench":true,"written":false,"steps":[],"spec":"","verdict":{"stage":"timed","feedback":"","warnings":[],"correct":true,"passes_default":true,"passes_kernelbench":true,"max_abs_err":5.900859832763672e-06,"speedup":2.3874526555091675,"speedup_interval":[2.3711953410934727,2.4281640813665057],"speedup_vs_compile":null,"speedup_vs_compile_interval":null,"t_new_ms":1.2415040135383606,"t_ref_ms":2.9640320539474487,"t_compile_ms":null,"samples":8,"baseline_errors":{},"baseline_compile_s":0.0,"t_min_ms":0.41673424339599757,"bound":"compute","flops":137657073664.0,"bytes":100691968.0,"arithmetic_intensity":1367.1107676036286,"roofline_frac":0.33566886522443057,"ref_roofline_frac":0.14059707716082145,"details":{"seed":2804652462845307,"custom_share":null,"sandbox":"bubblewrap","compiled_before":false,"baselines":{"eager":{}},"unexplained_ms":0.0455,"host_ms":{"candidate":0.7176,"eager":0.3899},"families":["the problem''s own","normal","negated","heavy-tailed","wide-range","non-finite"],"skipped_families":[],"settled_in_fp64":[],"constant_output":false,"seconds":{"other":0.014,"tidying":0.1115,"reference":0.0736,"starting":0.0016,"import":0.1408,"building":0.101,"comparing":0.0199,"first call":1.8679,"calls":0.0531,"timing":0.2876}}}}','{"version":1,"depth":"timeline","busy_ms":0.9551159999999999,"kernels":[{"name":"layer_norm_linear_gelu_kernel","custom":true,"compiled":{"registers":219,"spill_bytes":0,"shared_bytes":196704,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":12,"tensor_core_types":["f16","tf32"]},"launches":{"count":1,"total_ms":0.476646,"blocks":2048,"threads":256,"registers":219,"shared_bytes":196704,"operator":"","proton_ms":null},"counters":{}},{"name":"linear_add_kernel","custom":true,"compiled":{"registers":219,"spill_bytes":0,"shared_bytes":196664,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":18,"tensor_core_types":["f16","tf32"]},"launches":{"count":1,"total_ms":0.33977999999999997,"blocks":512,"threads":256,"registers":219,"shared_bytes":196664,"operator":"","proton_ms":null},"counters":{}},{"name":"prepare_gelu_kernel","custom":true,"compiled":{"registers":54,"spill_bytes":0,"shared_bytes":16,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.087041,"blocks":8192,"threads":128,"registers":54,"shared_bytes":16,"operator":"","proton_ms":null},"counters":{}},{"name":"layer_norm_linear_kernel","custom":true,"compiled":{"registers":32,"spill_bytes":0,"shared_bytes":16,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.027361,"blocks":8192,"threads":128,"registers":32,"shared_bytes":16,"operator":"","proton_ms":null},"counters":{}},{"name":"prepare_down_weight_kernel","custom":true,"compiled":{"registers":54,"spill_bytes":0,"shared_bytes":16,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.012288,"blocks":1024,"threads":128,"registers":54,"shared_bytes":16,"operator":"","proton_ms":null},"counters":{}},{"name":"prepare_up_weight_kernel","custom":true,"compiled":{"registers":56,"spill_bytes":0,"shared_bytes":64,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.012,"blocks":1024,"threads":128,"registers":56,"shared_bytes":64,"operator":"","proton_ms":null},"counters":{}}],"gaps":[],"seconds":{"compiler":2.3681,"other":0.1059,"timeline":0.0464}}','{"bottleneck":"compute","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 1.242 ms; its compute roofline is 0.4167 ms.","6 launches take 0.9551 ms on the GPU; layer_norm_linear_gelu_kernel is 38% of the call."],"headroom":2.9791264653973584,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(62,8,'2026-12-25T17:42:46Z','a tile half as tall, with four warps','{"version":2,"precision":"default","rewrites":[],"methods":{"add":"kernel","gelu":"kernel","layer_norm":"kernel","linear":"split","linear_1":"split"},"groups":[{"name":"layer_norm_linear","operators":["aten.layer_norm","aten.linear"],"family":"reduction","backend":"triton","layout":[[1,1],[1,1],[8388608,1024,1],[8388608,1024,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":1024,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_up_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,1024],[4194304,1,1024],[4096,4096,1],[4096,4096,1]],"schedule":{"block_cols":1024,"block_rows":4,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"layer_norm_linear_gelu","operators":["aten.layer_norm","aten.linear","aten.gelu"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[4096,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}},{"name":"prepare_gelu","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[33554432,4096,1],[33554432,4096,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_down_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,4096],[4194304,1,4096],[1024,1024,1],[1024,1024,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"linear_add","operators":["aten.linear","aten.add"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[1024,1]],"schedule":{"block_k":64,"block_m":64,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":4}}]}','254f77a96e1fcd18292d790bff701c20',1.2534719705581665039e+00,1,'',0,14,11,20,'vllm/scripted-replies','While one block writes its tile, the other can keep the tensor cores busy.','{"strategy":"autotune space","stage":"timed","roofline_frac":0.33246395067807327,"cost_usd":0.0,"passes_kernelbench":true,"written":false,"steps":[],"spec":"","verdict":{"stage":"timed","feedback":"","warnings":[],"correct":true,"passes_default":true,"passes_kernelbench":true,"max_abs_err":5.662441253662109e-06,"speedup":2.3953563923904064,"speedup_interval":[2.316845345416795,2.4508507264215926],"speedup_vs_compile":null,"speedup_vs_compile_interval":null,"t_new_ms":1.2534719705581665,"t_ref_ms":3.0025120973587036,"t_compile_ms":null,"samples":8,"baseline_errors":{},"baseline_compile_s":0.0,"t_min_ms":0.41673424339599757,"bound":"compute","flops":137657073664.0,"bytes":100691968.0,"arithmetic_intensity":1367.1107676036286,"roofline_frac":0.33246395067807327,"ref_roofline_frac":0.13879519212015726,"details":{"seed":769302827435507,"custom_share":null,"sandbox":"bubblewrap","compiled_before":false,"baselines":{"eager":{}},"unexplained_ms":-0.0689,"host_ms":{"candidate":0.713,"eager":0.4079},"families":["the problem''s own","normal","negated","heavy-tailed","wide-range","non-finite"],"skipped_families":[],"settled_in_fp64":[],"constant_output":false,"seconds":{"other":0.0132,"tidying":0.1139,"reference":0.0597,"starting":0.0014,"import":0.1673,"building":0.1002,"comparing":0.0214,"first call":1.6285,"calls":0.0643,"timing":0.2946}}}}','{"version":1,"depth":"timeline","busy_ms":0.9653250000000001,"kernels":[{"name":"linear_add_kernel","custom":true,"compiled":{"registers":176,"spill_bytes":0,"shared_bytes":147512,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":18,"tensor_core_types":["f16","tf32"]},"launches":{"count":1,"total_ms":0.447718,"blocks":1024,"threads":128,"registers":176,"shared_bytes":147512,"operator":"","proton_ms":null},"counters":{}},{"name":"layer_norm_linear_gelu_kernel","custom":true,"compiled":{"registers":217,"spill_bytes":0,"shared_bytes":196664,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":18,"tensor_core_types":["f16","tf32"]},"launches":{"count":1,"total_ms":0.379877,"blocks":2048,"threads":256,"registers":217,"shared_bytes":196664,"operator":"","proton_ms":null},"counters":{}},{"name":"prepare_gelu_kernel","custom":true,"compiled":{"registers":54,"spill_bytes":0,"shared_bytes":16,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.086145,"blocks":8192,"threads":128,"registers":54,"shared_bytes":16,"operator":"","proton_ms":null},"counters":{}},{"name":"layer_norm_linear_kernel","custom":true,"compiled":{"registers":32,"spill_bytes":0,"shared_bytes":16,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.027808,"blocks":8192,"threads":128,"registers":32,"shared_bytes":16,"operator":"","proton_ms":null},"counters":{}},{"name":"prepare_down_weight_kernel","custom":true,"compiled":{"registers":54,"spill_bytes":0,"shared_bytes":16,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.011937,"blocks":1024,"threads":128,"registers":54,"shared_bytes":16,"operator":"","proton_ms":null},"counters":{}},{"name":"prepare_up_weight_kernel","custom":true,"compiled":{"registers":56,"spill_bytes":0,"shared_bytes":64,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.01184,"blocks":1024,"threads":128,"registers":56,"shared_bytes":64,"operator":"","proton_ms":null},"counters":{}}],"gaps":[],"seconds":{"compiler":2.2223,"other":0.1114,"timeline":0.0463}}','{"bottleneck":"compute","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 1.253 ms; its compute roofline is 0.4167 ms.","6 launches take 0.9653 ms on the GPU; linear_add_kernel is 36% of the call."],"headroom":3.0078449045692346,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(63,8,'2026-12-25T17:42:51Z','a tile half as wide, in one more stage','{"version":2,"precision":"default","rewrites":[],"methods":{"add":"kernel","gelu":"kernel","layer_norm":"kernel","linear":"split","linear_1":"split"},"groups":[{"name":"layer_norm_linear","operators":["aten.layer_norm","aten.linear"],"family":"reduction","backend":"triton","layout":[[1,1],[1,1],[8388608,1024,1],[8388608,1024,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":1024,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_up_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,1024],[4194304,1,1024],[4096,4096,1],[4096,4096,1]],"schedule":{"block_cols":1024,"block_rows":4,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"layer_norm_linear_gelu","operators":["aten.layer_norm","aten.linear","aten.gelu"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[4096,1]],"schedule":{"block_k":64,"block_m":128,"block_n":64,"chunk":512,"registers":0,"splits":1,"stages":4,"swap":0,"tma":1,"warps":8}},{"name":"prepare_gelu","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[33554432,4096,1],[33554432,4096,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_down_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,4096],[4194304,1,4096],[1024,1024,1],[1024,1024,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"linear_add","operators":["aten.linear","aten.add"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[1024,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}}]}','71e572be2a1f13298786ec324644a1d0',1.29481601715087890625e+00,1,'',0,15,11,19,'vllm/scripted-replies','A narrower tile loads less in each stage, which leaves room for another.','{"strategy":"tiling","stage":"timed","roofline_frac":0.32184823007749175,"cost_usd":0.0,"passes_kernelbench":true,"written":false,"steps":[],"spec":"","verdict":{"stage":"timed","feedback":"","warnings":[],"correct":true,"passes_default":true,"passes_kernelbench":true,"max_abs_err":6.079673767089844e-06,"speedup":2.313249099772927,"speedup_interval":[2.252051104603415,2.3900141598850047],"speedup_vs_compile":null,"speedup_vs_compile_interval":null,"t_new_ms":1.294816017150879,"t_ref_ms":2.9952319860458374,"t_compile_ms":null,"samples":8,"baseline_errors":{},"baseline_compile_s":0.0,"t_min_ms":0.41673424339599757,"bound":"compute","flops":137657073664.0,"bytes":100691968.0,"arithmetic_intensity":1367.1107676036286,"roofline_frac":0.32184823007749175,"ref_roofline_frac":0.13913254310099374,"details":{"seed":2843984929950404,"custom_share":null,"sandbox":"bubblewrap","compiled_before":false,"baselines":{"eager":{}},"unexplained_ms":-0.1729,"host_ms":{"candidate":0.7236,"eager":0.4015},"families":["the problem''s own","normal","negated","heavy-tailed","wide-range","non-finite"],"skipped_families":[],"settled_in_fp64":[],"constant_output":false,"seconds":{"other":0.0122,"tidying":0.1136,"reference":0.0591,"starting":0.0015,"import":0.1682,"building":0.1008,"comparing":0.0218,"first call":1.2116,"calls":0.0562,"timing":0.2914}}}}','{"version":1,"depth":"timeline","busy_ms":0.9915610000000001,"kernels":[{"name":"layer_norm_linear_gelu_kernel","custom":true,"compiled":{"registers":122,"spill_bytes":0,"shared_bytes":196672,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":18,"tensor_core_types":["f16","tf32"]},"launches":{"count":1,"total_ms":0.515845,"blocks":4096,"threads":256,"registers":122,"shared_bytes":196672,"operator":"","proton_ms":null},"counters":{}},{"name":"linear_add_kernel","custom":true,"compiled":{"registers":219,"spill_bytes":0,"shared_bytes":196664,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":18,"tensor_core_types":["f16","tf32"]},"launches":{"count":1,"total_ms":0.338659,"blocks":512,"threads":256,"registers":219,"shared_bytes":196664,"operator":"","proton_ms":null},"counters":{}},{"name":"prepare_gelu_kernel","custom":true,"compiled":{"registers":54,"spill_bytes":0,"shared_bytes":16,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.08524899999999999,"blocks":8192,"threads":128,"registers":54,"shared_bytes":16,"operator":"","proton_ms":null},"counters":{}},{"name":"layer_norm_linear_kernel","custom":true,"compiled":{"registers":32,"spill_bytes":0,"shared_bytes":16,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.02752,"blocks":8192,"threads":128,"registers":32,"shared_bytes":16,"operator":"","proton_ms":null},"counters":{}},{"name":"prepare_down_weight_kernel","custom":true,"compiled":{"registers":54,"spill_bytes":0,"shared_bytes":16,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.01216,"blocks":1024,"threads":128,"registers":54,"shared_bytes":16,"operator":"","proton_ms":null},"counters":{}},{"name":"prepare_up_weight_kernel","custom":true,"compiled":{"registers":56,"spill_bytes":0,"shared_bytes":64,"load_bytes":16,"store_bytes":16,"tensor_core_instructions":0,"tensor_core_types":[]},"launches":{"count":1,"total_ms":0.012128,"blocks":1024,"threads":128,"registers":56,"shared_bytes":64,"operator":"","proton_ms":null},"counters":{}}],"gaps":[],"seconds":{"compiler":1.7432,"other":0.1134,"timeline":0.048}}','{"bottleneck":"compute","summary":"No fault shows at this depth; hardware counters would tell more.","evidence":["The call takes 1.295 ms; its compute roofline is 0.4167 ms.","6 launches take 0.9916 ms on the GPU; layer_norm_linear_gelu_kernel is 40% of the call."],"headroom":3.107054526163555,"confidence":"low","steps":[],"critic":"rules"}');
INSERT INTO "experiments" VALUES(64,8,'2026-12-25T17:42:55Z','a tile half as wide','{"version":2,"precision":"default","rewrites":[],"methods":{"add":"kernel","gelu":"kernel","layer_norm":"kernel","linear":"split","linear_1":"split"},"groups":[{"name":"layer_norm_linear","operators":["aten.layer_norm","aten.linear"],"family":"reduction","backend":"triton","layout":[[1,1],[1,1],[8388608,1024,1],[8388608,1024,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":1024,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_up_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,1024],[4194304,1,1024],[4096,4096,1],[4096,4096,1]],"schedule":{"block_cols":1024,"block_rows":4,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"layer_norm_linear_gelu","operators":["aten.layer_norm","aten.linear","aten.gelu"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[4096,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}},{"name":"prepare_gelu","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[33554432,4096,1],[33554432,4096,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_down_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,4096],[4194304,1,4096],[1024,1024,1],[1024,1024,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"linear_add","operators":["aten.linear","aten.add"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[1024,1]],"schedule":{"block_k":64,"block_m":128,"block_n":64,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}}]}','1fedfc439a940477004130eb34b4ee70',1.31872004270553588867e+00,1,'',0,16,11,20,'vllm/scripted-replies','It holds half the accumulators, and the grid''s last wave wastes less.','{"strategy":"autotune space","stage":"timed","roofline_frac":0.31601418792498964,"cost_usd":0.0,"passes_kernelbench":true,"written":false,"steps":[],"spec":"","verdict":{"stage":"timed","feedback":"","warnings":[],"correct":true,"passes_default":true,"passes_kernelbench":true,"max_abs_err":5.245208740234375e-06,"speedup":2.28079349855958,"speedup_interval":[2.2531240217671114,2.333051670155807],"speedup_vs_compile":null,"speedup_vs_compile_interval":null,"t_new_ms":1.3187200427055359,"t_ref_ms":3.007728099822998,"t_compile_ms":null,"samples":8,"baseline_errors":{},"baseline_compile_s":0.0,"t_min_ms":0.41673424339599757,"bound":"compute","flops":137657073664.0,"bytes":100691968.0,"arithmetic_intensity":1367.1107676036286,"roofline_frac":0.31601418792498964,"ref_roofline_frac":0.13855449347982018,"details":{"seed":3474602215208623,"custom_share":null,"sandbox":"bubblewrap","compiled_before":false,"baselines":{"eager":{}},"unexplained_ms":0.0702,"host_ms":{"candidate":0.7371,"eager":0.4319},"families":["the problem''s own","normal","negated","heavy-tailed","wide-range","non-finite"],"skipped_families":[],"settled_in_fp64":[],"constant_output":false,"seconds":{"other":0.0138,"tidying":0.113,"reference":0.0808,"starting":0.0014,"import":0.1345,"building":0.1007,"comparing":0.0207,"first call":0.9942,"calls":0.0581,"timing":0.2986}}}}','null','null');
CREATE TABLE model_calls(
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, at TEXT NOT NULL,
    role TEXT NOT NULL, model TEXT NOT NULL, intent INTEGER, experiment INTEGER,
    input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, estimated INTEGER NOT NULL,
    cost_usd REAL, seconds REAL NOT NULL, truncated INTEGER NOT NULL, used INTEGER NOT NULL,
    system TEXT NOT NULL REFERENCES sources, prompt TEXT NOT NULL, thoughts TEXT NOT NULL,
    reply TEXT NOT NULL);
INSERT INTO "model_calls" VALUES(1,8,'2026-12-25T17:42:36Z','planner','vllm/scripted-replies',NULL,NULL,10447,68,1,0.0,0.009868262,0,1,'','','','{"insert": [{"intent": "Keep more of the first matmul''s operands in flight.", "strategy": "tiling", "priority": 0.9}, {"intent": "Fit two blocks of the second matmul on each multiprocessor.", "strategy": "autotune space", "priority": 0.7}]}');
INSERT INTO "model_calls" VALUES(2,8,'2026-12-25T17:42:36Z','generator','vllm/scripted-replies',19,11,11053,64,1,0.0,0.006196428,0,1,'','','','{"change": "eight stages in the first matmul", "reasoning": "The matmuls take nearly all the time. A deeper pipeline hides more of their loads.", "changes": [{"group": "layer_norm_linear_gelu", "field": "stages", "value": 8}]}');
INSERT INTO "model_calls" VALUES(3,8,'2026-12-25T17:42:39Z','generator','vllm/scripted-replies',19,11,11208,85,1,0.0,0.005683359,0,1,'','','','{"change": "twice the stages, each half as deep", "reasoning": "A stage''s shared memory goes with block_k, so halving that pays for twice as many.", "changes": [{"group": "layer_norm_linear_gelu", "field": "stages", "value": 6}, {"group": "layer_norm_linear_gelu", "field": "block_k", "value": 32}]}');
INSERT INTO "model_calls" VALUES(4,8,'2026-12-25T17:42:44Z','generator','vllm/scripted-replies',20,11,11117,76,1,0.0,0.006599525,0,1,'','','','{"change": "a tile half as tall, with four warps", "reasoning": "While one block writes its tile, the other can keep the tensor cores busy.", "changes": [{"group": "linear_add", "field": "block_m", "value": 64}, {"group": "linear_add", "field": "warps", "value": 4}]}');
INSERT INTO "model_calls" VALUES(5,8,'2026-12-25T17:42:49Z','generator','vllm/scripted-replies',19,11,11416,83,1,0.0,0.006452053,0,1,'','','','{"change": "a tile half as wide, in one more stage", "reasoning": "A narrower tile loads less in each stage, which leaves room for another.", "changes": [{"group": "layer_norm_linear_gelu", "field": "block_n", "value": 64}, {"group": "layer_norm_linear_gelu", "field": "stages", "value": 4}]}');
INSERT INTO "model_calls" VALUES(6,8,'2026-12-25T17:42:53Z','planner','vllm/scripted-replies',NULL,NULL,10794,0,1,0.0,0.005359929,0,1,'','','','{}');
INSERT INTO "model_calls" VALUES(7,8,'2026-12-25T17:42:53Z','generator','vllm/scripted-replies',20,11,11406,54,1,0.0,0.006007392,0,1,'','','','{"change": "a tile half as wide", "reasoning": "It holds half the accumulators, and the grid''s last wave wastes less.", "changes": [{"group": "linear_add", "field": "block_n", "value": 64}]}');
CREATE TABLE runs(
    id INTEGER PRIMARY KEY, command TEXT NOT NULL, reference TEXT NOT NULL, settings TEXT NOT NULL,
    status TEXT NOT NULL, result TEXT, started_at TEXT NOT NULL, finished_at TEXT);
INSERT INTO "runs" VALUES(2,'optimize','examples/batch_norm_relu.py','{"precision":"default","tolerance":"default","mode":null,"gpu":"NVIDIA H100 80GB HBM3","timed":true,"fingerprint":"0a94679a9c8822c6fa63185f7c1a10c1","kernel":null,"out":null,"cutlass_dir":null,"gpu_flag":null,"eager_only":false,"compile_only":false,"retune":false,"skills":"learn","models":{"model":"none","critic_model":null,"critic_base_url":null,"backend":null,"edits":null,"profile_depth":null,"parallel":null,"max_tokens":null,"timeout_s":null}}','done','{"version":1,"reference":"examples/batch_norm_relu.py","headline":"Nothing beats torch.compile on NVIDIA H100 80GB HBM3: the best kernels run at 0.97x its speed, and 2.01x eager''s.","stage":"timed","feedback":"","warnings":[],"correct":true,"passes_default":true,"passes_kernelbench":true,"max_abs_err":9.5367431640625e-07,"speedup":2.0144833187984266,"speedup_interval":[2.0027065523187635,2.022234433575841],"speedup_vs_compile":0.9749537812275264,"speedup_vs_compile_interval":[0.9692541544781573,0.9794939387336431],"t_new_ms":0.2938559949398041,"t_ref_ms":0.5919679999351501,"t_compile_ms":0.28649601340293884,"samples":9,"baseline_errors":{},"baseline_compile_s":4.356439585000004,"t_min_ms":0.1840504023880597,"bound":"memory","flops":359663873.0,"bytes":616568848.0,"arithmetic_intensity":0.5833312438126942,"roofline_frac":0.6263285607828492,"ref_roofline_frac":0.3109127561088139,"details":{"seed":1823796071993825,"custom_share":null,"sandbox":"bubblewrap","compiled_before":false,"baselines":{"compile":{"compile_s":4.356439585000004,"relative_error":5.570743792e-08},"eager":{}},"unexplained_ms":-0.0116,"families":["the problem''s own","normal","negated","heavy-tailed","wide-range","non-finite"],"skipped_families":[],"settled_in_fp64":[],"constant_output":false,"seconds":{"other":0.0135,"tidying":0.1243,"reference":0.0715,"starting":0.0016,"import":0.032,"building":0.1126,"comparing":0.0708,"first call":0.0292,"calls":0.044,"torch.compile":7.6722,"timing":0.2762}},"beats_pytorch":true,"check":"gpu","reduced_sizes":null,"unverified":false,"rejections":[],"kernel_groups":2,"changes_reference":true,"author":"compiler","kernel":null,"t_start_ms":null,"speedup_vs_start":null,"model":null,"model_error":null,"iterations_to_convergence":5,"experiments":7,"worker_deaths":0,"stopped_by":null,"seconds":{"compile":19.344745126,"evaluate":8.452376507,"load":1.17970238,"release":0.078513435,"trace":0.509774052,"tune":1.384806855,"wait_for_gpu":51.07543643},"gpu":"NVIDIA H100 80GB HBM3","commit":"9b1fdd6544e8-dirty","versions":{"cuda":"13.0","openkernel":"unknown","python":"3.12.3","torch":"2.11.0+cu130","triton":"3.6.0"},"run":2,"precision":"default","tolerance":"default","mode":null,"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_usd":0.0,"plan":{"version":1,"precision":"default","rewrites":[],"methods":{"add":"kernel","add_1":"kernel","native_batch_norm_legit_functional":"kernel","relu":"kernel"},"groups":[{"name":"add","operators":["aten.add"],"family":"pointwise","backend":"triton","layout":[[]],"schedule":{"block_cols":1,"block_rows":1,"columns":0,"warps":4}},{"name":"native_batch_norm_legit_functional_add_relu","operators":["aten._native_batch_norm_legit_functional","aten.add","aten.relu"],"family":"reduction","backend":"triton","layout":[[1],[1],[802816,3136,56,1]],"schedule":{"block_cols":16384,"block_rows":1,"splits":1,"warps":32}}]}}','2026-12-25T16:41:17Z','2026-12-25T16:42:39Z');
INSERT INTO "runs" VALUES(3,'loop','loop/reference.py','{"precision":"default","tolerance":"default","mode":null,"gpu":"NVIDIA H100 80GB HBM3","timed":true,"loop":{"out":"loop/loop","started_at":"2026-12-25T16:41:03Z"}}','done','{"headline":"No version beats the baseline compile. v3 takes 0.0495 ms on NVIDIA H100 80GB HBM3, which is 4.03x the speed of PyTorch eager and 10.46x that of v0.","out":"loop","run":3,"gpu":"NVIDIA H100 80GB HBM3","timed":true,"iterations":3,"iterations_left":0,"finished":true,"best":"v3","next":null,"t_new_ms":0.049536000937223434,"speedup":4.031330611310531,"report":"loop/final_report.md","versions":[{"name":"v0","kernel":"loop/v0/rms_norm.cu","parent":null,"stage":"timed","correct":true,"feedback":"","kept":true,"hypothesis":null,"held":null,"metrics":{"bank_conflicts":0.0,"blocks":64.0,"blocks_by_registers":8.0,"blocks_by_shared":32.0,"blocks_by_warps":8.0,"dram_pct":11.47,"dram_read_bytes":139063040.0,"dram_write_bytes":57584896.0,"fma_pct":0.32,"fp64_pct":0.0,"issue_pct":0.81,"l1_pct":37.93,"l2_hit_pct":86.53,"l2_pct":54.01,"launches":1.0,"load_bytes":4.0,"load_sectors":34078720.0,"load_sectors_per_request":21.67,"load_used_pct":12.5,"local_load_sectors":0.0,"local_store_sectors":0.0,"occupancy_limit_pct":100.0,"occupancy_pct":12.46,"registers":31.0,"roofline_frac":0.07811031050819733,"shared_bytes":0.0,"shared_pct":0.0,"shared_wavefronts":512.0,"sm_pct":2.01,"special_pct":0.0,"speedup":0.38881436849510026,"spill_bytes":0.0,"stall_barrier":0.0,"stall_lg_throttle":0.07,"stall_long_scoreboard":115.3,"stall_math_pipe_throttle":0.0,"stall_mio_throttle":0.0,"stall_not_selected":0.0,"stall_short_scoreboard":0.01,"stall_wait":2.49,"store_bytes":4.0,"store_sectors":16777216.0,"store_sectors_per_request":32.0,"store_used_pct":12.5,"tensor_core_instructions":0.0,"tensor_pct":0.0,"threads":256.0,"time_ms":0.5129440128803253,"time_ns":511232.0,"waves":0.06},"diagnosis":{"bottleneck":"memory","summary":"DRAM at 11% of peak and 22 sectors per request, 12% of each used: loads are uncoalesced; let adjacent threads read adjacent columns.","evidence":["The call takes 0.5129 ms; its memory roofline is 0.04007 ms.","1 launch takes 0.5123 ms on the GPU; rms_norm is 100% of the call.","In rms_norm: DRAM throughput 11%; L2 hit rate 87%; SM throughput 2%; Tensor pipe 0%; Achieved occupancy 12%."],"headroom":12.802407178947963,"confidence":"high","steps":[{"id":"coalesce-loads","bottleneck":"memory","kernel":"rms_norm","evidence":"DRAM at 11% of peak and 22 sectors per request, 12% of each used","advice":"loads are uncoalesced; let adjacent threads read adjacent columns","weight":0.5855971841856941},{"id":"enlarge-grid","bottleneck":"occupancy","kernel":"rms_norm","evidence":"A grid of 64 for 132 SMs","advice":"the grid leaves SMs idle; use smaller tiles, or split the reduction among blocks","weight":0.5144987048802981},{"id":"coalesce-stores","bottleneck":"memory","kernel":"rms_norm","evidence":"DRAM at 11% of peak and 32 sectors per request, 12% of each used","advice":"stores are uncoalesced; let adjacent threads write adjacent columns, through a tile in shared memory if need be","weight":0.2882939983683417},{"id":"vectorize","bottleneck":"memory","kernel":"rms_norm","evidence":"DRAM at 11% of peak and loads of at most 4 bytes","advice":"too few bytes are in flight; let each thread load 16 aligned bytes","weight":0.26525343905660154},{"id":"hide-latency","bottleneck":"latency","kernel":"rms_norm","evidence":"DRAM at 11% of peak and 98% of stalls on memory","advice":"warps wait for one load at a time; unroll or prefetch, so that each has several in flight","weight":0.2021860796638887}]}},{"name":"v1","kernel":"loop/v1/rms_norm.cu","parent":"v0","stage":"timed","correct":true,"feedback":"","kept":true,"hypothesis":{"bottleneck":"occupancy","change":"Give each row to a warp, not to a thread.","evidence":"A thread for each of 16,384 rows makes 64 blocks for 132 SMs, and a warp''s lanes read addresses\n4 KiB apart.","prediction":"time_ms down to 0.1","knowledge":["coalesced-access","warp-shuffle-reduction"],"author":"Model-written, from the code alone, before any version was timed"},"held":true,"metrics":{"bank_conflicts":61.0,"blocks":2048.0,"blocks_by_registers":8.0,"blocks_by_shared":32.0,"blocks_by_warps":8.0,"dram_pct":65.81,"dram_read_bytes":98563328.0,"dram_write_bytes":49702400.0,"fma_pct":3.07,"fp64_pct":0.0,"issue_pct":9.03,"l1_pct":17.12,"l2_hit_pct":45.52,"l2_pct":69.28,"launches":1.0,"load_bytes":4.0,"load_sectors":6291456.0,"load_sectors_per_request":4.0,"load_used_pct":100.0,"local_load_sectors":0.0,"local_store_sectors":0.0,"occupancy_limit_pct":100.0,"occupancy_pct":78.41,"registers":31.0,"roofline_frac":0.5232215720751169,"shared_bytes":0.0,"shared_pct":0.56,"shared_wavefronts":98365.0,"sm_pct":12.57,"special_pct":0.56,"speedup":2.602173001628647,"spill_bytes":0.0,"stall_barrier":0.0,"stall_lg_throttle":8.41,"stall_long_scoreboard":114.55,"stall_math_pipe_throttle":0.27,"stall_mio_throttle":2.54,"stall_not_selected":0.93,"stall_short_scoreboard":1.86,"stall_wait":2.55,"store_bytes":4.0,"store_sectors":2097152.0,"store_sectors_per_request":4.0,"store_used_pct":100.0,"tensor_core_instructions":0.0,"tensor_pct":0.05,"threads":256.0,"time_ms":0.07657600194215775,"time_ns":67232.0,"waves":1.94},"diagnosis":{"bottleneck":"latency","summary":"DRAM at 66% of peak and 87% of stalls on memory: warps wait for one load at a time; unroll or prefetch, so that each has several in flight.","evidence":["The call takes 0.07658 ms; its memory roofline is 0.04007 ms.","1 launch takes 0.07334 ms on the GPU; rms_norm is 96% of the call.","In rms_norm: DRAM throughput 66%; L2 hit rate 46%; SM throughput 13%; Tensor pipe 0%; Achieved occupancy 78%."],"headroom":1.9112361824722965,"confidence":"high","steps":[{"id":"hide-latency","bottleneck":"latency","kernel":"rms_norm","evidence":"DRAM at 66% of peak and 87% of stalls on memory","advice":"warps wait for one load at a time; unroll or prefetch, so that each has several in flight","weight":0.11568176466527014},{"id":"vectorize","bottleneck":"memory","kernel":"rms_norm","evidence":"DRAM at 66% of peak and loads of at most 4 bytes","advice":"too few bytes are in flight; let each thread load 16 aligned bytes","weight":0.0982408834256256}]}},{"name":"v2","kernel":"loop/v2/rms_norm.cu","parent":"v1","stage":"timed","correct":true,"feedback":"","kept":true,"hypothesis":{"bottleneck":"memory","change":"Load and store four floats at once.","evidence":"Every access moves 4 bytes a lane, which keeps few bytes in flight.","prediction":"time_ms down","knowledge":["vectorized-access"],"author":"Model-written, from the code alone, before any version was timed"},"held":true,"metrics":{"bank_conflicts":55.0,"blocks":2048.0,"blocks_by_registers":8.0,"blocks_by_shared":32.0,"blocks_by_warps":8.0,"dram_pct":77.6,"dram_read_bytes":104821504.0,"dram_write_bytes":48712448.0,"fma_pct":3.26,"fp64_pct":0.0,"issue_pct":7.17,"l1_pct":16.32,"l2_hit_pct":44.13,"l2_pct":79.21,"launches":1.0,"load_bytes":16.0,"load_sectors":6291456.0,"load_sectors_per_request":16.0,"load_used_pct":100.0,"local_load_sectors":0.0,"local_store_sectors":0.0,"occupancy_limit_pct":100.0,"occupancy_pct":82.46,"registers":32.0,"roofline_frac":0.5908774008918595,"shared_bytes":0.0,"shared_pct":0.62,"shared_wavefronts":98359.0,"sm_pct":7.17,"special_pct":0.62,"speedup":2.953751748702016,"spill_bytes":0.0,"stall_barrier":0.0,"stall_lg_throttle":0.58,"stall_long_scoreboard":154.56,"stall_math_pipe_throttle":0.45,"stall_mio_throttle":0.64,"stall_not_selected":0.77,"stall_short_scoreboard":1.59,"stall_wait":1.49,"store_bytes":16.0,"store_sectors":2097152.0,"store_sectors_per_request":16.0,"store_used_pct":100.0,"tensor_core_instructions":0.0,"tensor_pct":0.16,"threads":256.0,"time_ms":0.06780800223350525,"time_ns":59040.0,"waves":1.94},"diagnosis":{"bottleneck":"memory","summary":"No single fault stands out.","evidence":["The call takes 0.06781 ms; its memory roofline is 0.04007 ms.","1 launch takes 0.06742 ms on the GPU; rms_norm is 99% of the call.","In rms_norm: DRAM throughput 78%; L2 hit rate 44%; SM throughput 7%; Tensor pipe 0%; Achieved occupancy 82%."],"headroom":1.6923984543843078,"confidence":"low","steps":[]}},{"name":"v3","kernel":"loop/v3/rms_norm.cu","parent":"v2","stage":"timed","correct":true,"feedback":"","kept":true,"hypothesis":{"bottleneck":"memory","change":"Hold the row in registers between the two passes.","evidence":"Each row is read twice. With up to 64 warps on an SM their rows come to 256 KiB, so L1 cannot\nkeep them all.","prediction":"time_ms down","knowledge":["bytes-in-flight"],"author":"Model-written, from the code alone, before any version was timed"},"held":true,"metrics":{"bank_conflicts":17.0,"blocks":2048.0,"blocks_by_registers":4.0,"blocks_by_shared":32.0,"blocks_by_warps":8.0,"dram_pct":78.84,"dram_read_bytes":67122688.0,"dram_write_bytes":45518080.0,"fma_pct":4.55,"fp64_pct":0.0,"issue_pct":8.72,"l1_pct":21.39,"l2_hit_pct":51.41,"l2_pct":81.14,"launches":1.0,"load_bytes":16.0,"load_sectors":4194304.0,"load_sectors_per_request":16.0,"load_used_pct":100.0,"local_load_sectors":0.0,"local_store_sectors":0.0,"occupancy_limit_pct":50.0,"occupancy_pct":43.63,"registers":55.0,"roofline_frac":0.8130319996400567,"shared_bytes":0.0,"shared_pct":0.89,"shared_wavefronts":98321.0,"sm_pct":8.72,"special_pct":0.89,"speedup":4.0542208152262775,"spill_bytes":0.0,"stall_barrier":0.0,"stall_lg_throttle":1.55,"stall_long_scoreboard":61.4,"stall_math_pipe_throttle":0.34,"stall_mio_throttle":0.87,"stall_not_selected":0.54,"stall_short_scoreboard":4.35,"stall_wait":0.93,"store_bytes":16.0,"store_sectors":2097152.0,"store_sectors_per_request":16.0,"store_used_pct":100.0,"tensor_core_instructions":0.0,"tensor_pct":0.07,"threads":256.0,"time_ms":0.04927999898791313,"time_ns":42656.0,"waves":3.88},"diagnosis":{"bottleneck":"memory","summary":"81% of the memory roofline: it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much.","evidence":["The call takes 0.04928 ms; its memory roofline is 0.04007 ms.","1 launch takes 0.04797 ms on the GPU; rms_norm is 97% of the call.","In rms_norm: DRAM throughput 79%; L2 hit rate 51%; SM throughput 9%; Tensor pipe 0%; Achieved occupancy 44%."],"headroom":1.229963888804767,"confidence":"high","steps":[{"id":"at-roof","bottleneck":"memory","kernel":"","evidence":"81% of the memory roofline","advice":"it is at the roof; only doing less work, as by fusing it with its neighbours or using a narrower type, would gain much","weight":1.0}]}}]}','2026-12-25T16:41:17Z','2026-12-25T17:42:14Z');
INSERT INTO "runs" VALUES(4,'optimize','examples/layer_norm_gelu.py','{"precision":"default","tolerance":"default","mode":null,"gpu":"NVIDIA H100 80GB HBM3","timed":true,"fingerprint":"892cb6cfe8b0205a8ea88ab9b9781e64","kernel":null,"out":null,"cutlass_dir":null,"gpu_flag":null,"eager_only":false,"compile_only":false,"retune":false,"skills":"learn","models":{"model":"none","critic_model":null,"critic_base_url":null,"backend":null,"edits":null,"profile_depth":null,"parallel":null,"max_tokens":null,"timeout_s":null}}','done','{"version":1,"reference":"examples/layer_norm_gelu.py","headline":"Correct, and 2.09x as fast as PyTorch eager and 1.08x as fast as torch.compile on NVIDIA H100 80GB HBM3.","stage":"timed","feedback":"","warnings":[],"correct":true,"passes_default":true,"passes_kernelbench":true,"max_abs_err":1.430511474609375e-06,"speedup":2.0894103811598574,"speedup_interval":[2.0291475873245117,2.0932891173871604],"speedup_vs_compile":1.0837404349335011,"speedup_vs_compile_interval":[1.0062628967224692,3.06727688996655],"t_new_ms":0.1834239959716797,"t_ref_ms":0.3832480013370514,"t_compile_ms":0.1987840011715889,"samples":8,"baseline_errors":{},"baseline_compile_s":2.3886505500000226,"t_min_ms":0.16026486447761193,"bound":"memory","flops":671154176.0,"bytes":536887296.0,"arithmetic_intensity":1.2500839207787848,"roofline_frac":0.873739903160525,"ref_roofline_frac":0.4181753431681053,"details":{"seed":2521100709375728,"custom_share":null,"sandbox":"bubblewrap","compiled_before":false,"baselines":{"compile":{"compile_s":2.3886505500000226,"relative_error":6.167361096511094e-08},"eager":{}},"unexplained_ms":0.8444,"families":["the problem''s own","normal","negated","heavy-tailed","wide-range","non-finite"],"skipped_families":[],"settled_in_fp64":[],"constant_output":false,"seconds":{"other":0.0081,"tidying":0.1315,"reference":0.0532,"starting":0.0017,"import":0.0311,"building":0.1145,"comparing":0.1064,"first call":0.0269,"calls":0.0476,"torch.compile":5.1145,"timing":0.2537}},"beats_pytorch":true,"check":"gpu","reduced_sizes":null,"unverified":false,"rejections":[],"kernel_groups":1,"changes_reference":true,"author":"compiler","kernel":null,"t_start_ms":null,"speedup_vs_start":null,"model":null,"model_error":null,"iterations_to_convergence":1,"experiments":5,"worker_deaths":0,"stopped_by":null,"seconds":{"compile":5.042091645,"evaluate":5.893292059,"load":0.856537558,"release":0.07089083,"trace":0.470515084,"tune":1.061235243,"wait_for_gpu":87.885311121},"gpu":"NVIDIA H100 80GB HBM3","commit":"9b1fdd6544e8-dirty","versions":{"cuda":"13.0","openkernel":"unknown","python":"3.12.3","torch":"2.11.0+cu130","triton":"3.6.0"},"run":4,"precision":"default","tolerance":"default","mode":null,"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_usd":0.0,"plan":{"version":1,"precision":"default","rewrites":[],"methods":{"gelu":"kernel","layer_norm":"kernel"},"groups":[{"name":"layer_norm_gelu","operators":["aten.layer_norm","aten.gelu"],"family":"reduction","backend":"triton","layout":[[2048,1]],"schedule":{"block_cols":2048,"block_rows":1,"splits":1,"warps":8}}]}}','2026-12-25T16:41:28Z','2026-12-25T16:43:10Z');
INSERT INTO "runs" VALUES(5,'optimize','examples/masked_softmax.py','{"precision":"default","tolerance":"default","mode":null,"gpu":"NVIDIA H100 80GB HBM3","timed":true,"fingerprint":"4ad60cc35a776269957bb83c2c12add0","kernel":null,"out":null,"cutlass_dir":null,"gpu_flag":null,"eager_only":false,"compile_only":false,"retune":false,"skills":"learn","models":{"model":"none","critic_model":null,"critic_base_url":null,"backend":null,"edits":null,"profile_depth":null,"parallel":null,"max_tokens":null,"timeout_s":null}}','done','{"version":1,"reference":"examples/masked_softmax.py","headline":"Correct, and 4.30x as fast as PyTorch eager and 1.07x as fast as torch.compile on NVIDIA H100 80GB HBM3.","stage":"timed","feedback":"","warnings":[],"correct":true,"passes_default":true,"passes_kernelbench":true,"max_abs_err":5.820766091346741e-10,"speedup":4.304404140556029,"speedup_interval":[4.2953958792729265,4.313484202141325],"speedup_vs_compile":1.0698317809766673,"speedup_vs_compile_interval":[1.0675928359572622,1.0730246605683964],"t_new_ms":0.3585759997367859,"t_ref_ms":1.5434560179710388,"t_compile_ms":0.38361600041389465,"samples":8,"baseline_errors":{},"baseline_compile_s":2.7985379090000038,"t_min_ms":0.3205223928358209,"bound":"memory","flops":402653184.0,"bytes":1073750016.0,"arithmetic_intensity":0.3749971389988785,"roofline_frac":0.893875755965546,"ref_roofline_frac":0.20766538800189843,"details":{"seed":3373523031193586,"custom_share":null,"sandbox":"bubblewrap","compiled_before":false,"baselines":{"compile":{"compile_s":2.7985379090000038,"relative_error":7.427275567783275e-08},"eager":{}},"unexplained_ms":0.1458,"families":["the problem''s own","normal","negated","heavy-tailed","wide-range","non-finite"],"skipped_families":[],"settled_in_fp64":[],"constant_output":false,"seconds":{"other":0.0082,"tidying":0.1109,"reference":0.0684,"starting":0.0014,"import":0.0326,"building":0.0199,"comparing":0.1623,"first call":0.0517,"calls":0.0519,"torch.compile":5.6298,"timing":0.2766}},"beats_pytorch":true,"check":"gpu","reduced_sizes":null,"unverified":false,"rejections":[],"kernel_groups":1,"changes_reference":true,"author":"compiler","kernel":null,"t_start_ms":null,"speedup_vs_start":null,"model":null,"model_error":null,"iterations_to_convergence":2,"experiments":5,"worker_deaths":0,"stopped_by":null,"seconds":{"compile":3.187960782,"evaluate":6.417569064,"load":0.869327686,"release":0.066126568,"trace":0.510637389,"tune":1.352111872,"wait_for_gpu":125.514960625},"gpu":"NVIDIA H100 80GB HBM3","commit":"9b1fdd6544e8-dirty","versions":{"cuda":"13.0","openkernel":"unknown","python":"3.12.3","torch":"2.11.0+cu130","triton":"3.6.0"},"run":5,"precision":"default","tolerance":"default","mode":null,"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_usd":0.0,"plan":{"version":1,"precision":"default","rewrites":[],"methods":{"masked_fill":"kernel","mul":"kernel","softmax":"kernel"},"groups":[{"name":"mul_masked_fill_softmax","operators":["aten.mul","aten.masked_fill","aten.softmax"],"family":"reduction","backend":"triton","layout":[[16777216,1048576,1024,1]],"schedule":{"block_cols":1024,"block_rows":1,"splits":1,"warps":4}}]}}','2026-12-25T16:41:29Z','2026-12-25T16:43:47Z');
INSERT INTO "runs" VALUES(6,'optimize','examples/residual_rms_norm.py','{"precision":"default","tolerance":"default","mode":null,"gpu":"NVIDIA H100 80GB HBM3","timed":true,"fingerprint":"f0cb2b3022d8b46bf3247a961c44625b","kernel":null,"out":null,"cutlass_dir":null,"gpu_flag":null,"eager_only":false,"compile_only":false,"retune":false,"skills":"learn","models":{"model":"none","critic_model":null,"critic_base_url":null,"backend":null,"edits":null,"profile_depth":null,"parallel":null,"max_tokens":null,"timeout_s":null}}','done','{"version":1,"reference":"examples/residual_rms_norm.py","headline":"Correct, and 6.36x as fast as PyTorch eager and 1.01x as fast as torch.compile on NVIDIA H100 80GB HBM3.","stage":"timed","feedback":"","warnings":[],"correct":true,"passes_default":true,"passes_kernelbench":true,"max_abs_err":0.03125,"speedup":6.362972776753009,"speedup_interval":[6.354645687015825,6.390110497616945],"speedup_vs_compile":1.014248006779242,"speedup_vs_compile_interval":[1.0077355607137422,1.0214568902716596],"t_new_ms":0.18191999942064285,"t_ref_ms":1.1575520038604736,"t_compile_ms":0.18451199680566788,"samples":8,"baseline_errors":{},"baseline_compile_s":1.3768018819999952,"t_min_ms":0.1602624191044776,"bound":"memory","flops":469794816.0,"bytes":536879104.0,"arithmetic_intensity":0.8750476829882357,"roofline_frac":0.8809499758952412,"ref_roofline_frac":0.1384494334336576,"details":{"seed":3146923913185137,"custom_share":null,"sandbox":"bubblewrap","compiled_before":false,"baselines":{"compile":{"compile_s":1.3768018819999952,"relative_error":0.0028720506309419984},"eager":{}},"unexplained_ms":0.0268,"families":["the problem''s own","normal","negated","heavy-tailed","wide-range","non-finite"],"skipped_families":[],"settled_in_fp64":["the problem''s own","normal","negated","heavy-tailed","wide-range"],"constant_output":false,"seconds":{"other":0.0149,"tidying":0.1245,"reference":0.0266,"starting":0.001,"import":0.0268,"building":0.0881,"comparing":0.0603,"first call":0.0204,"calls":0.0448,"torch.compile":1.5199,"timing":0.2722}},"beats_pytorch":true,"check":"gpu","reduced_sizes":null,"unverified":false,"rejections":[],"kernel_groups":1,"changes_reference":true,"author":"compiler","kernel":null,"t_start_ms":null,"speedup_vs_start":null,"model":null,"model_error":null,"iterations_to_convergence":1,"experiments":5,"worker_deaths":0,"stopped_by":null,"seconds":{"compile":0.24042577,"evaluate":2.202654303,"load":0.03273037,"release":0.005173712,"trace":0.152608172,"tune":0.433499155,"wait_for_gpu":17.798199107},"gpu":"NVIDIA H100 80GB HBM3","commit":"9b1fdd6544e8-dirty","versions":{"cuda":"13.0","openkernel":"unknown","python":"3.12.3","torch":"2.11.0+cu130","triton":"3.6.0"},"run":6,"precision":"default","tolerance":"default","mode":null,"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_usd":0.0,"plan":{"version":1,"precision":"default","rewrites":[],"methods":{"add":"kernel","add_1":"kernel","mean":"kernel","mul":"kernel","mul_1":"kernel","pow_1":"kernel","rsqrt":"kernel","to_copy":"kernel","to_copy_1":"kernel"},"groups":[{"name":"add_to_copy_pow","operators":["aten.add","aten._to_copy","aten.pow","aten.mean","aten.add","aten.rsqrt","aten.mul","aten._to_copy","aten.mul"],"family":"reduction","backend":"triton","layout":[[4096,1],[4096,1]],"schedule":{"block_cols":4096,"block_rows":1,"splits":1,"warps":8}}]}}','2026-12-25T16:42:39Z','2026-12-25T16:43:00Z');
INSERT INTO "runs" VALUES(7,'optimize','examples/swiglu.py','{"precision":"default","tolerance":"default","mode":null,"gpu":"NVIDIA H100 80GB HBM3","timed":true,"fingerprint":"0b893ae7b32b1aefd1cecf83b3336583","kernel":null,"out":null,"cutlass_dir":null,"gpu_flag":null,"eager_only":false,"compile_only":false,"retune":false,"skills":"learn","models":{"model":"none","critic_model":null,"critic_base_url":null,"backend":null,"edits":null,"profile_depth":null,"parallel":null,"max_tokens":null,"timeout_s":null}}','done','{"version":1,"reference":"examples/swiglu.py","headline":"Nothing beats torch.compile on NVIDIA H100 80GB HBM3: the best kernels run at 0.99x its speed, and 1.97x eager''s.","stage":"timed","feedback":"","warnings":[],"correct":true,"passes_default":true,"passes_kernelbench":true,"max_abs_err":1.9073486328125e-06,"speedup":1.9657608226946575,"speedup_interval":[1.9609412965863613,1.9705635070972027],"speedup_vs_compile":0.9895247116292286,"speedup_vs_compile_interval":[0.9866220272585393,0.9940048064730714],"t_new_ms":0.2672960013151169,"t_ref_ms":0.5254400074481964,"t_compile_ms":0.26449599862098694,"samples":8,"baseline_errors":{},"baseline_compile_s":0.8182412099999965,"t_min_ms":0.24038996059701492,"bound":"memory","flops":201326592.0,"bytes":805306368.0,"arithmetic_intensity":0.25,"roofline_frac":0.8993399056262639,"ref_roofline_frac":0.45750220232462063,"details":{"seed":4454374207920218,"custom_share":null,"sandbox":"bubblewrap","compiled_before":false,"baselines":{"compile":{"compile_s":0.8182412099999965,"relative_error":4.546500856125e-08},"eager":{}},"unexplained_ms":-0.0413,"families":["the problem''s own","normal","negated","heavy-tailed","wide-range","non-finite"],"skipped_families":[],"settled_in_fp64":[],"constant_output":false,"seconds":{"other":0.0091,"tidying":0.1685,"reference":0.0485,"starting":0.0013,"import":0.0273,"building":0.0271,"comparing":0.0233,"first call":0.0551,"calls":0.0417,"torch.compile":0.8471,"timing":0.2561}},"beats_pytorch":true,"check":"gpu","reduced_sizes":null,"unverified":false,"rejections":[],"kernel_groups":1,"changes_reference":true,"author":"compiler","kernel":null,"t_start_ms":null,"speedup_vs_start":null,"model":null,"model_error":null,"iterations_to_convergence":1,"experiments":5,"worker_deaths":0,"stopped_by":null,"seconds":{"compile":0.134838386,"evaluate":1.512078227,"load":0.020994139,"release":0.003900267,"trace":0.122502673,"tune":0.193930537,"wait_for_gpu":28.263013338},"gpu":"NVIDIA H100 80GB HBM3","commit":"9b1fdd6544e8-dirty","versions":{"cuda":"13.0","openkernel":"unknown","python":"3.12.3","torch":"2.11.0+cu130","triton":"3.6.0"},"run":7,"precision":"default","tolerance":"default","mode":null,"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_usd":0.0,"plan":{"version":1,"precision":"default","rewrites":[],"methods":{"mul":"kernel","silu":"kernel"},"groups":[{"name":"silu_mul","operators":["aten.silu","aten.mul"],"family":"pointwise","backend":"triton","layout":[[4096,1]],"schedule":{"block_cols":512,"block_rows":1,"columns":0,"warps":4}}]}}','2026-12-25T16:43:00Z','2026-12-25T16:43:30Z');
INSERT INTO "runs" VALUES(8,'optimize','recorded/feed_forward.py','{"precision":"default","tolerance":"default","mode":null,"gpu":"NVIDIA H100 80GB HBM3","timed":true,"fingerprint":"6b33f0b25e3cb57df9a09d9e767e4f76","kernel":null,"out":"search","cutlass_dir":null,"gpu_flag":null,"eager_only":false,"compile_only":false,"retune":false,"rewrites":true,"skills":"learn","models":{"model":"vllm/scripted-replies","critic_model":"none","critic_base_url":null,"backend":"triton","edits":null,"profile_depth":null,"parallel":1,"max_tokens":null,"timeout_s":null}}','done','{"version":1,"reference":"recorded/feed_forward.py","headline":"Correct, and 3.34x as fast as PyTorch eager and 3.46x as fast as torch.compile on NVIDIA H100 80GB HBM3.","stage":"timed","feedback":"","warnings":[],"correct":true,"passes_default":true,"passes_kernelbench":true,"max_abs_err":5.364418029785156e-06,"speedup":3.335494618204675,"speedup_interval":[3.0381772145404398,3.3531121758742404],"speedup_vs_compile":3.4648387945849546,"speedup_vs_compile_interval":[3.088945029868654,3.7563939966602566],"t_new_ms":0.8636800050735474,"t_ref_ms":2.8808000087738037,"t_compile_ms":2.9925119876861572,"samples":7,"baseline_errors":{},"baseline_compile_s":1.876169730000001,"t_min_ms":0.41673424339599757,"bound":"compute","flops":137657073664.0,"bytes":100691968.0,"arithmetic_intensity":1367.1107676036286,"roofline_frac":0.48251000480265865,"ref_roofline_frac":0.14465920651443562,"details":{"seed":1360596084912473,"custom_share":null,"sandbox":"bubblewrap","compiled_before":false,"baselines":{"compile":{"compile_s":1.876169730000001,"relative_error":8.506634955728109e-08},"eager":{}},"unexplained_ms":-0.1133,"host_ms":{"candidate":0.6901,"compile":0.8023,"eager":0.4211},"families":["the problem''s own","normal","negated","heavy-tailed","wide-range","non-finite"],"skipped_families":[],"settled_in_fp64":[],"constant_output":false,"seconds":{"other":0.0153,"tidying":0.1452,"reference":0.0846,"starting":0.0013,"import":0.1675,"building":0.1002,"comparing":0.0218,"first call":0.0937,"calls":0.0566,"torch.compile":1.9012,"timing":0.3643}},"beats_pytorch":true,"check":"gpu","reduced_sizes":null,"unverified":false,"rejections":[],"kernel_groups":6,"changes_reference":true,"author":"compiler","kernel":null,"t_start_ms":0.8636800050735474,"speedup_vs_start":1.0,"model":"vllm/scripted-replies","model_error":null,"iterations_to_convergence":3,"experiments":16,"worker_deaths":0,"stopped_by":"max-iterations","seconds":{"compile":3.456927102,"evaluate":15.820023618,"load":0.34801043600000003,"profile":15.946845907,"release":0.073515679,"trace":0.258109084,"tune":2.18387005,"wait_for_gpu":0.000898058,"wait_for_model":0.027940101000000002},"gpu":"NVIDIA H100 80GB HBM3","commit":"5edd453f54d5","versions":{"cuda":"13.0","openkernel":"unknown","python":"3.12.3","torch":"2.11.0+cu130","triton":"3.6.0"},"run":8,"precision":"default","tolerance":"default","mode":null,"model_calls":7,"input_tokens":77441,"output_tokens":430,"cost_usd":0.0,"total_cost_usd":0.0,"plan":{"version":2,"precision":"default","rewrites":[],"methods":{"add":"kernel","gelu":"kernel","layer_norm":"kernel","linear":"split","linear_1":"split"},"groups":[{"name":"layer_norm_linear","operators":["aten.layer_norm","aten.linear"],"family":"reduction","backend":"triton","layout":[[1,1],[1,1],[8388608,1024,1],[8388608,1024,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":1024,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_up_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,1024],[4194304,1,1024],[4096,4096,1],[4096,4096,1]],"schedule":{"block_cols":1024,"block_rows":4,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"layer_norm_linear_gelu","operators":["aten.layer_norm","aten.linear","aten.gelu"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[4096,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}},{"name":"prepare_gelu","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[33554432,4096,1],[33554432,4096,1],[8192,1,1],[8192,1,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"prepare_down_weight","operators":["aten.linear"],"family":"reduction","backend":"triton","layout":[[4194304,1,4096],[4194304,1,4096],[1024,1024,1],[1024,1024,1]],"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4}},{"name":"linear_add","operators":["aten.linear","aten.add"],"family":"matmul","backend":"triton","arithmetic":"fp16x3","layout":[[1024,1]],"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8}}]}}','2026-12-25T17:42:19Z','2026-12-25T17:42:58Z');
CREATE TABLE search_state(
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, kind TEXT NOT NULL,
    name TEXT NOT NULL, value TEXT NOT NULL, UNIQUE(run, kind, name));
INSERT INTO "search_state" VALUES(4,2,'fact','budget','{"max_iterations":null,"max_time_s":300.0,"max_cost_usd":null,"target_speedup":null,"patience":null}');
INSERT INTO "search_state" VALUES(5,2,'fact','roofline','{"t_min_ms":0.1840504023880597,"bound":"memory","flops":359663873.0,"bytes":616568848.0}');
INSERT INTO "search_state" VALUES(6,2,'fact','peaks','{"bytes_per_s":3350000000000.0,"flops_per_s":67000000000000.01}');
INSERT INTO "search_state" VALUES(7,4,'fact','budget','{"max_iterations":null,"max_time_s":300.0,"max_cost_usd":null,"target_speedup":null,"patience":null}');
INSERT INTO "search_state" VALUES(8,5,'fact','budget','{"max_iterations":null,"max_time_s":300.0,"max_cost_usd":null,"target_speedup":null,"patience":null}');
INSERT INTO "search_state" VALUES(9,4,'fact','roofline','{"t_min_ms":0.16026486447761193,"bound":"memory","flops":671154176.0,"bytes":536887296.0}');
INSERT INTO "search_state" VALUES(10,4,'fact','peaks','{"bytes_per_s":3350000000000.0,"flops_per_s":67000000000000.01}');
INSERT INTO "search_state" VALUES(11,5,'fact','roofline','{"t_min_ms":0.3205223928358209,"bound":"memory","flops":402653184.0,"bytes":1073750016.0}');
INSERT INTO "search_state" VALUES(12,5,'fact','peaks','{"bytes_per_s":3350000000000.0,"flops_per_s":67000000000000.01}');
INSERT INTO "search_state" VALUES(47,2,'strategy','1','{"name":"fused kernels","description":"The compiler''s plan with 2 of its own kernels.","scope":"rules","relieves":[],"parents":[],"status":"frontier","attempts":6,"correct":6,"correct_rate":1.0,"iterations":6,"best_ms":0.2951039969921112}');
INSERT INTO "search_state" VALUES(48,2,'strategy','2','{"name":"PyTorch alone","description":"The compiler''s plan with 0 of its own kernels.","scope":"rules","relieves":[],"parents":[],"status":"frontier","attempts":1,"correct":1,"correct_rate":1.0,"iterations":1,"best_ms":0.7743359804153442}');
INSERT INTO "search_state" VALUES(49,2,'intent','1','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"done","attempts":6,"failures":0,"misses":0,"best_ms":0.2951039969921112,"best_experiment":7,"last_experiment":7}');
INSERT INTO "search_state" VALUES(50,2,'intent','2','{"id":2,"parent":1,"text":"Find the fastest schedule for native_batch_norm_legit_functional_add_relu","strategy":"fused kernels","group":"native_batch_norm_legit_functional_add_relu","origin":"compiler","priority":0.9879370037922954,"status":"done","attempts":5,"failures":0,"misses":0,"best_ms":0.28303998708724976,"best_experiment":5,"last_experiment":5}');
INSERT INTO "search_state" VALUES(51,2,'intent','3','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.5,"status":"done","attempts":1,"failures":0,"misses":1,"best_ms":0.7743359804153442,"best_experiment":6,"last_experiment":6}');
INSERT INTO "search_state" VALUES(52,2,'fact','seconds','22.415807105000006');
INSERT INTO "search_state" VALUES(53,2,'fact','baselines','{"eager_ms":0.5919679999351501,"compile_ms":0.28649601340293884}');
INSERT INTO "search_state" VALUES(55,2,'fact','source','"# Written by openkernel. First the reference, then its kernels, then `ModelNew`.\nimport torch\nfrom torch import nn\n\n\nclass Model(nn.Module):\n    def __init__(self, channels):\n        super().__init__()\n        self.norm = nn.BatchNorm2d(channels)\n\n    def forward(self, x, skip):\n        return torch.relu(self.norm(x) + skip)\n\n\ndef matches_trace(self, x, skip):\n    \"\"\"Whether the arguments and attributes that the kernels have built in are unchanged.\"\"\"\n    try:\n        return bool(\n            isinstance(x, torch.Tensor)\n            and isinstance(skip, torch.Tensor)\n            and type(batchnorm2d := self.norm) is torch.nn.BatchNorm2d\n            and not (batchnorm2d._forward_pre_hooks or batchnorm2d._forward_hooks)\n            and isinstance(batchnorm2d.weight, torch.Tensor)\n            and isinstance(batchnorm2d.bias, torch.Tensor)\n            and isinstance(batchnorm2d.running_mean, torch.Tensor)\n            and isinstance(batchnorm2d.running_var, torch.Tensor)\n            and isinstance(batchnorm2d.num_batches_tracked, torch.Tensor)\n            and batchnorm2d.training is True\n            and type(batchnorm2d.eps) is float and batchnorm2d.eps == 1e-05\n            and type(batchnorm2d.momentum) is float and batchnorm2d.momentum == 0.1\n            and batchnorm2d.track_running_stats is True\n            and ''_check_input_dim'' not in batchnorm2d.__dict__\n            and ''forward'' not in batchnorm2d.__dict__\n            and not torch.nn.modules.module._global_forward_pre_hooks\n            and not torch.nn.modules.module._global_forward_hooks\n        )\n    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):\n        return False\n\n\nimport warnings\n\nimport torch\nimport triton\nimport triton.language as tl\n\n\n@triton.jit\ndef ok_update_moments(count, mean, deviations, x, present):\n    \"\"\"One step of Welford''s method.\"\"\"\n    delta = (x - mean) * present\n    count += present\n    mean += delta / tl.maximum(count, 1.0)\n    return count, mean, deviations + delta * (x - mean)\n\n\n@triton.jit\ndef ok_fold_moments(count, mean, deviations):\n    total = tl.sum(count, 1, keep_dims=True)\n    centre = tl.sum(count * mean, 1, keep_dims=True) / tl.maximum(total, 1.0)\n    apart = mean - centre\n    return total, centre, tl.sum(deviations + count * apart * apart, 1, keep_dims=True)\n\n\ndef ok_has_strides(tensor, strides):\n    actual = tensor.stride()\n    return actual == strides or all(\n        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)\n    )\n\n\ndef ok_obstacle(tensors, device):\n    \"\"\"Why the kernels cannot run on these tensors, or None.\"\"\"\n    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):\n        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:\n            return f\"{name} is not a {dtype} tensor of shape {shape}\"\n        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):\n            return f\"{name} does not have the strides {strides}\"\n        if tensor.is_neg():\n            return f\"{name} is a lazily negated view\"\n        if not (tensor.is_cpu if on_host else tensor.device == device):\n            return f\"{name} is on {tensor.device}\"\n        if tensor.requires_grad and torch.is_grad_enabled():\n            return \"the kernels compute no gradients (call it under torch.no_grad())\"\n    if device.type != \"cuda\" and not triton.knobs.runtime.interpret:\n        return \"the tensors are not on a GPU\"\n    if torch.is_autocast_enabled(device.type):\n        return \"autocast is on\"\n    has_tangents = torch.autograd.forward_ad._current_level >= 0\n    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():\n        return \"forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels\"\n    return None\n\n\ndef ok_warn(reason):\n    warnings.warn(f\"ModelNew falls back to PyTorch: {reason}\", RuntimeWarning, stacklevel=2)\n\n\n# Pointwise over 1 elements.\n# Computes add.\n# Schedule: block_cols=1, block_rows=1, columns=0, warps=4.\n@triton.jit\ndef add_kernel(norm_num_batches_tracked_ptr, add_ptr):\n    BLOCK: tl.constexpr = 1\n    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n    norm_num_batches_tracked_0 = tl.load(norm_num_batches_tracked_ptr)\n    add_1 = norm_num_batches_tracked_0 + 1\n    tl.store(add_ptr + index, add_1)\n\n\ndef launch_add(device, norm_num_batches_tracked):\n    add = torch.empty_strided((), (), dtype=torch.int64, device=device)\n    add_kernel[(1,)](norm_num_batches_tracked, add, num_warps=4, enable_fp_fusion=False)\n    return add\n\n\n# Reduction of 256 rows of 200704.\n# Computes native_batch_norm_legit_functional, add_1, relu.\n# Schedule: block_cols=16384, block_rows=1, splits=1, warps=32.\n@triton.jit\ndef native_batch_norm_legit_functional_add_relu_kernel(\n    x_ptr,\n    norm_running_mean_ptr,\n    native_batch_norm_legit_functional_3_ptr,\n    norm_running_var_ptr,\n    native_batch_norm_legit_functional_4_ptr,\n    norm_weight_ptr,\n    norm_bias_ptr,\n    skip_ptr,\n    relu_ptr,\n):\n    BLOCK_ROWS: tl.constexpr = 1\n    BLOCK_COLS: tl.constexpr = 16384\n    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]\n    count_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)\n    mean_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)\n    deviations_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)\n    for step in range(13):\n        col = step * BLOCK_COLS + tl.arange(0, BLOCK_COLS)[None, :]\n        col_mask = col < 200704\n        x_0 = tl.load(x_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), col_mask, other=0, eviction_policy=\"evict_last\")\n        count_r0_element = tl.where(col_mask, x_0, 0)\n        count_r0, mean_r0, deviations_r0 = ok_update_moments(count_r0, mean_r0, deviations_r0, count_r0_element, col_mask.to(tl.float32))\n    count_r0, mean_r0, deviations_r0 = ok_fold_moments(count_r0, mean_r0, deviations_r0)\n    mul_1 = mean_r0 * 0.1\n    norm_running_mean_2 = tl.load(norm_running_mean_ptr + row)\n    mul_3 = norm_running_mean_2 * 0.9\n    add_4 = mul_1 + mul_3\n    tl.store(native_batch_norm_legit_functional_3_ptr + row, add_4)\n    mul_5 = deviations_r0 * 4.982461734693877e-06\n    mul_6 = mul_5 * 1.0000049824865598\n    mul_7 = mul_6 * 0.1\n    norm_running_var_8 = tl.load(norm_running_var_ptr + row)\n    mul_9 = norm_running_var_8 * 0.9\n    add_10 = mul_7 + mul_9\n    tl.store(native_batch_norm_legit_functional_4_ptr + row, add_10)\n    add_11 = mul_5 + 1e-05\n    rsqrt_12 = tl.rsqrt(add_11)\n    norm_weight_13 = tl.load(norm_weight_ptr + row)\n    norm_bias_14 = tl.load(norm_bias_ptr + row)\n    for step in range(13):\n        col = (12 - step) * BLOCK_COLS + tl.arange(0, BLOCK_COLS)[None, :]\n        col_mask = col < 200704\n        x_15 = tl.load(x_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), col_mask, other=0, eviction_policy=\"evict_first\")\n        sub_16 = x_15 - mean_r0\n        mul_17 = sub_16 * rsqrt_12\n        mul_18 = mul_17 * norm_weight_13\n        add_19 = mul_18 + norm_bias_14\n        skip_20 = tl.load(skip_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), col_mask, other=0, eviction_policy=\"evict_first\")\n        add_21 = add_19 + skip_20\n        maximum_22 = tl.maximum(add_21, 0.0, tl.PropagateNan.ALL)\n        tl.store(relu_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), maximum_22, col_mask)\n\n\ndef launch_native_batch_norm_legit_functional_add_relu(\n    device,\n    x,\n    norm_running_mean,\n    norm_running_var,\n    norm_weight,\n    norm_bias,\n    skip,\n):\n    native_batch_norm_legit_functional_3 = torch.empty_strided(\n        (256,),\n        (1,),\n        dtype=torch.float32,\n        device=device,\n    )\n    native_batch_norm_legit_functional_4 = torch.empty_strided(\n        (256,),\n        (1,),\n        dtype=torch.float32,\n        device=device,\n    )\n    relu = torch.empty_strided(\n        (64, 256, 56, 56),\n        (802816, 3136, 56, 1),\n        dtype=torch.float32,\n        device=device,\n    )\n    native_batch_norm_legit_functional_add_relu_kernel[(256,)](\n        x,\n        norm_running_mean,\n        native_batch_norm_legit_functional_3,\n        norm_running_var,\n        native_batch_norm_legit_functional_4,\n        norm_weight,\n        norm_bias,\n        skip,\n        relu,\n        num_warps=32,\n        enable_fp_fusion=False,\n    )\n    return native_batch_norm_legit_functional_3, native_batch_norm_legit_functional_4, relu\n\n\ndef ok_run(\n    self,\n    device,\n    x,\n    skip,\n    norm_weight,\n    norm_bias,\n    norm_running_mean,\n    norm_running_var,\n    norm_num_batches_tracked,\n):\n    add = launch_add(device, norm_num_batches_tracked)\n    native_batch_norm_legit_functional_3, native_batch_norm_legit_functional_4, relu = launch_native_batch_norm_legit_functional_add_relu(\n        device,\n        x,\n        norm_running_mean,\n        norm_running_var,\n        norm_weight,\n        norm_bias,\n        skip,\n    )\n    norm_running_mean.copy_(native_batch_norm_legit_functional_3)\n    norm_running_var.copy_(native_batch_norm_legit_functional_4)\n    norm_num_batches_tracked.copy_(add)\n    return relu\n\n\n# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.\nOK_BUILT_FOR = (\n    (\"x\", torch.float32, (64, 256, 56, 56), (802816, 3136, 56, 1), False),\n    (\"skip\", torch.float32, (64, 256, 56, 56), (802816, 3136, 56, 1), False),\n    (\"norm_weight\", torch.float32, (256,), (1,), False),\n    (\"norm_bias\", torch.float32, (256,), (1,), False),\n    (\"norm_running_mean\", torch.float32, (256,), (1,), False),\n    (\"norm_running_var\", torch.float32, (256,), (1,), False),\n    (\"norm_num_batches_tracked\", torch.int64, (), (), False),\n)\n\n\nclass ModelNew(Model):\n    \"\"\"`Model`, run by the kernels above whenever a call is one they were built for.\"\"\"\n\n    def forward(self, x, skip):\n        ok_reason = \"its mode, settings or arguments differ from those it was built for\"\n        if matches_trace(self, x, skip):\n            ok_tensors = (\n                x,\n                skip,\n                self.norm.weight,\n                self.norm.bias,\n                self.norm.running_mean,\n                self.norm.running_var,\n                self.norm.num_batches_tracked,\n            )\n            ok_device = getattr(ok_tensors[0], \"device\", None)\n            ok_reason = ok_obstacle(ok_tensors, ok_device)\n            if ok_reason is None:\n                with torch.cuda.device(ok_device.index if ok_device.type == \"cuda\" else -1):\n                    return ok_run(self, ok_device, *ok_tensors)\n        ok_warn(ok_reason)\n        return super().forward(x, skip)\n"');
INSERT INTO "search_state" VALUES(56,2,'fact','sweep','"examples/sweep.json"');
INSERT INTO "search_state" VALUES(57,6,'fact','budget','{"max_iterations":null,"max_time_s":300.0,"max_cost_usd":null,"target_speedup":null,"patience":null}');
INSERT INTO "search_state" VALUES(58,6,'fact','roofline','{"t_min_ms":0.1602624191044776,"bound":"memory","flops":469794816.0,"bytes":536879104.0}');
INSERT INTO "search_state" VALUES(59,6,'fact','peaks','{"bytes_per_s":3350000000000.0,"flops_per_s":67000000000000.01}');
INSERT INTO "search_state" VALUES(60,6,'strategy','1','{"name":"fused kernels","description":"The compiler''s plan with 1 of its own kernels.","scope":"rules","relieves":[],"parents":[],"status":"frontier","attempts":4,"correct":4,"correct_rate":1.0,"iterations":4,"best_ms":0.18195199966430664}');
INSERT INTO "search_state" VALUES(61,6,'strategy','2','{"name":"PyTorch alone","description":"The compiler''s plan with 0 of its own kernels.","scope":"rules","relieves":[],"parents":[],"status":"frontier","attempts":1,"correct":1,"correct_rate":1.0,"iterations":1,"best_ms":1.3030400276184082}');
INSERT INTO "search_state" VALUES(62,6,'intent','1','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.5,"status":"done","attempts":4,"failures":0,"misses":0,"best_ms":0.18195199966430664,"best_experiment":5,"last_experiment":5}');
INSERT INTO "search_state" VALUES(63,6,'intent','2','{"id":2,"parent":1,"text":"Find the fastest schedule for add_to_copy_pow","strategy":"fused kernels","group":"add_to_copy_pow","origin":"compiler","priority":1.0,"status":"done","attempts":3,"failures":0,"misses":2,"best_ms":0.18051199615001678,"best_experiment":1,"last_experiment":3}');
INSERT INTO "search_state" VALUES(64,6,'intent','3','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.5,"status":"done","attempts":1,"failures":0,"misses":1,"best_ms":1.3030400276184082,"best_experiment":4,"last_experiment":4}');
INSERT INTO "search_state" VALUES(65,6,'fact','seconds','0.8572611740000013');
INSERT INTO "search_state" VALUES(66,6,'fact','baselines','{"eager_ms":1.1575520038604736,"compile_ms":0.18451199680566788}');
INSERT INTO "search_state" VALUES(68,6,'fact','source','"# Written by openkernel. First the reference, then its kernels, then `ModelNew`.\nimport torch\nfrom torch import nn\n\n\nclass Model(nn.Module):\n    def __init__(self, width, eps=1e-6):\n        super().__init__()\n        self.weight = nn.Parameter(torch.ones(width, dtype=torch.bfloat16))\n        self.eps = eps\n\n    def forward(self, x, residual):\n        total = x + residual\n        exact = total.float()\n        normal = exact * torch.rsqrt(exact.pow(2).mean(dim=-1, keepdim=True) + self.eps)\n        return normal.to(x.dtype) * self.weight, total\n\n\ndef matches_trace(self, x, residual):\n    \"\"\"Whether the arguments and attributes that the kernels have built in are unchanged.\"\"\"\n    try:\n        return bool(\n            isinstance(x, torch.Tensor)\n            and isinstance(residual, torch.Tensor)\n            and isinstance(self.weight, torch.Tensor)\n            and type(self.eps) is float and self.eps == 1e-06\n        )\n    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):\n        return False\n\n\nimport warnings\n\nimport torch\nimport triton\nimport triton.language as tl\n\n\ndef ok_has_strides(tensor, strides):\n    actual = tensor.stride()\n    return actual == strides or all(\n        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)\n    )\n\n\ndef ok_obstacle(tensors, device):\n    \"\"\"Why the kernels cannot run on these tensors, or None.\"\"\"\n    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):\n        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:\n            return f\"{name} is not a {dtype} tensor of shape {shape}\"\n        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):\n            return f\"{name} does not have the strides {strides}\"\n        if tensor.is_neg():\n            return f\"{name} is a lazily negated view\"\n        if not (tensor.is_cpu if on_host else tensor.device == device):\n            return f\"{name} is on {tensor.device}\"\n        if tensor.requires_grad and torch.is_grad_enabled():\n            return \"the kernels compute no gradients (call it under torch.no_grad())\"\n    if device.type != \"cuda\" and not triton.knobs.runtime.interpret:\n        return \"the tensors are not on a GPU\"\n    if torch.is_autocast_enabled(device.type):\n        return \"autocast is on\"\n    has_tangents = torch.autograd.forward_ad._current_level >= 0\n    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():\n        return \"forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels\"\n    return None\n\n\ndef ok_warn(reason):\n    warnings.warn(f\"ModelNew falls back to PyTorch: {reason}\", RuntimeWarning, stacklevel=2)\n\n\n# Reduction of 16384 rows of 4096.\n# Computes add, to_copy, pow_1, mean, add_1, rsqrt,\n#   mul, to_copy_1, mul_1.\n# Schedule: block_cols=4096, block_rows=1, splits=1, warps=8.\n@triton.jit\ndef add_to_copy_pow_kernel(x_ptr, residual_ptr, add_ptr, weight_ptr, mul_1_ptr):\n    BLOCK_ROWS: tl.constexpr = 1\n    BLOCK_COLS: tl.constexpr = 4096\n    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]\n    col = tl.arange(0, BLOCK_COLS)[None, :]\n    x_0 = tl.load(x_ptr + (row * 4096 + col)).to(tl.float32)\n    residual_1 = tl.load(residual_ptr + (row * 4096 + col)).to(tl.float32)\n    add_2 = x_0 + residual_1\n    mul_3 = add_2 * add_2\n    sum_r0 = mul_3\n    sum_r0 = tl.sum(sum_r0, 1, keep_dims=True)\n    tl.store(add_ptr + (row * 4096 + col), add_2)\n    mul_4 = sum_r0 * 0.000244140625\n    add_5 = mul_4 + 1e-06\n    rsqrt_6 = tl.rsqrt(add_5)\n    mul_7 = add_2 * rsqrt_6\n    cast_8 = mul_7.to(tl.bfloat16).to(tl.float32)\n    weight_9 = tl.load(weight_ptr + col).to(tl.float32)\n    mul_10 = cast_8 * weight_9\n    tl.store(mul_1_ptr + (row * 4096 + col), mul_10)\n\n\ndef launch_add_to_copy_pow(device, x, residual, weight):\n    add = torch.empty_strided((16384, 4096), (4096, 1), dtype=torch.bfloat16, device=device)\n    mul_1 = torch.empty_strided((16384, 4096), (4096, 1), dtype=torch.bfloat16, device=device)\n    add_to_copy_pow_kernel[(16384,)](\n        x,\n        residual,\n        add,\n        weight,\n        mul_1,\n        num_warps=8,\n        enable_fp_fusion=False,\n    )\n    return add, mul_1\n\n\ndef ok_run(self, device, x, residual, weight):\n    add, mul_1 = launch_add_to_copy_pow(device, x, residual, weight)\n    return (mul_1, add)\n\n\n# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.\nOK_BUILT_FOR = (\n    (\"x\", torch.bfloat16, (16384, 4096), (4096, 1), False),\n    (\"residual\", torch.bfloat16, (16384, 4096), (4096, 1), False),\n    (\"weight\", torch.bfloat16, (4096,), (1,), False),\n)\n\n\nclass ModelNew(Model):\n    \"\"\"`Model`, run by the kernels above whenever a call is one they were built for.\"\"\"\n\n    def forward(self, x, residual):\n        ok_reason = \"its mode, settings or arguments differ from those it was built for\"\n        if matches_trace(self, x, residual):\n            ok_tensors = (x, residual, self.weight)\n            ok_device = getattr(ok_tensors[0], \"device\", None)\n            ok_reason = ok_obstacle(ok_tensors, ok_device)\n            if ok_reason is None:\n                with torch.cuda.device(ok_device.index if ok_device.type == \"cuda\" else -1):\n                    return ok_run(self, ok_device, *ok_tensors)\n        ok_warn(ok_reason)\n        return super().forward(x, residual)\n"');
INSERT INTO "search_state" VALUES(69,6,'fact','sweep','"examples/sweep.json"');
INSERT INTO "search_state" VALUES(70,7,'fact','budget','{"max_iterations":null,"max_time_s":300.0,"max_cost_usd":null,"target_speedup":null,"patience":null}');
INSERT INTO "search_state" VALUES(71,7,'fact','roofline','{"t_min_ms":0.24038996059701492,"bound":"memory","flops":201326592.0,"bytes":805306368.0}');
INSERT INTO "search_state" VALUES(72,7,'fact','peaks','{"bytes_per_s":3350000000000.0,"flops_per_s":67000000000000.01}');
INSERT INTO "search_state" VALUES(73,4,'strategy','1','{"name":"fused kernels","description":"The compiler''s plan with 1 of its own kernels.","scope":"rules","relieves":[],"parents":[],"status":"frontier","attempts":4,"correct":4,"correct_rate":1.0,"iterations":4,"best_ms":0.18396799266338348}');
INSERT INTO "search_state" VALUES(74,4,'strategy','2','{"name":"PyTorch alone","description":"The compiler''s plan with 0 of its own kernels.","scope":"rules","relieves":[],"parents":[],"status":"frontier","attempts":1,"correct":1,"correct_rate":1.0,"iterations":1,"best_ms":0.38383999466896057}');
INSERT INTO "search_state" VALUES(75,4,'intent','1','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.4900013331200346,"status":"done","attempts":4,"failures":0,"misses":0,"best_ms":0.18396799266338348,"best_experiment":5,"last_experiment":5}');
INSERT INTO "search_state" VALUES(76,4,'intent','2','{"id":2,"parent":1,"text":"Find the fastest schedule for layer_norm_gelu","strategy":"fused kernels","group":"layer_norm_gelu","origin":"compiler","priority":1.0,"status":"done","attempts":3,"failures":0,"misses":0,"best_ms":0.18355199694633484,"best_experiment":3,"last_experiment":3}');
INSERT INTO "search_state" VALUES(77,4,'intent','3','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.4,"status":"done","attempts":1,"failures":0,"misses":1,"best_ms":0.38383999466896057,"best_experiment":4,"last_experiment":4}');
INSERT INTO "search_state" VALUES(78,4,'fact','seconds','7.429104539000008');
INSERT INTO "search_state" VALUES(79,4,'fact','baselines','{"eager_ms":0.3832480013370514,"compile_ms":0.1987840011715889}');
INSERT INTO "search_state" VALUES(81,4,'fact','source','"# Written by openkernel. First the reference, then its kernels, then `ModelNew`.\nimport torch\nfrom torch import nn\n\n\nclass Model(nn.Module):\n    def __init__(self, width):\n        super().__init__()\n        self.norm = nn.LayerNorm(width)\n\n    def forward(self, x):\n        return nn.functional.gelu(self.norm(x))\n\n\ndef matches_trace(self, x):\n    \"\"\"Whether the arguments and attributes that the kernels have built in are unchanged.\"\"\"\n    try:\n        return bool(\n            isinstance(x, torch.Tensor)\n            and type(layernorm := self.norm) is torch.nn.LayerNorm\n            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)\n            and isinstance(layernorm.weight, torch.Tensor)\n            and isinstance(layernorm.bias, torch.Tensor)\n            and layernorm.normalized_shape == (2048,)\n            and type(layernorm.eps) is float and layernorm.eps == 1e-05\n            and ''forward'' not in layernorm.__dict__\n            and not torch.nn.modules.module._global_forward_pre_hooks\n            and not torch.nn.modules.module._global_forward_hooks\n        )\n    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):\n        return False\n\n\nimport warnings\n\nimport torch\nimport triton\nimport triton.language as tl\n\n\n@triton.jit\ndef ok_fold_moments(count, mean, deviations):\n    total = tl.sum(count, 1, keep_dims=True)\n    centre = tl.sum(count * mean, 1, keep_dims=True) / tl.maximum(total, 1.0)\n    apart = mean - centre\n    return total, centre, tl.sum(deviations + count * apart * apart, 1, keep_dims=True)\n\n\ndef ok_has_strides(tensor, strides):\n    actual = tensor.stride()\n    return actual == strides or all(\n        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)\n    )\n\n\ndef ok_obstacle(tensors, device):\n    \"\"\"Why the kernels cannot run on these tensors, or None.\"\"\"\n    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):\n        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:\n            return f\"{name} is not a {dtype} tensor of shape {shape}\"\n        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):\n            return f\"{name} does not have the strides {strides}\"\n        if tensor.is_neg():\n            return f\"{name} is a lazily negated view\"\n        if not (tensor.is_cpu if on_host else tensor.device == device):\n            return f\"{name} is on {tensor.device}\"\n        if tensor.requires_grad and torch.is_grad_enabled():\n            return \"the kernels compute no gradients (call it under torch.no_grad())\"\n    if device.type != \"cuda\" and not triton.knobs.runtime.interpret:\n        return \"the tensors are not on a GPU\"\n    if torch.is_autocast_enabled(device.type):\n        return \"autocast is on\"\n    has_tangents = torch.autograd.forward_ad._current_level >= 0\n    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():\n        return \"forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels\"\n    return None\n\n\ndef ok_warn(reason):\n    warnings.warn(f\"ModelNew falls back to PyTorch: {reason}\", RuntimeWarning, stacklevel=2)\n\n\n# Reduction of 32768 rows of 2048.\n# Computes layer_norm, gelu.\n# Schedule: block_cols=2048, block_rows=1, splits=1, warps=8.\n@triton.jit\ndef layer_norm_gelu_kernel(x_ptr, norm_weight_ptr, norm_bias_ptr, gelu_ptr):\n    BLOCK_ROWS: tl.constexpr = 1\n    BLOCK_COLS: tl.constexpr = 2048\n    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]\n    col = tl.arange(0, BLOCK_COLS)[None, :]\n    x_0 = tl.load(x_ptr + (row * 2048 + col))\n    count_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 1, tl.float32)\n    mean_r0 = x_0\n    deviations_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)\n    count_r0, mean_r0, deviations_r0 = ok_fold_moments(count_r0, mean_r0, deviations_r0)\n    sub_1 = x_0 - mean_r0\n    mul_2 = deviations_r0 * 0.00048828125\n    add_3 = mul_2 + 1e-05\n    rsqrt_4 = tl.rsqrt(add_3)\n    mul_5 = sub_1 * rsqrt_4\n    norm_weight_6 = tl.load(norm_weight_ptr + col)\n    mul_7 = mul_5 * norm_weight_6\n    norm_bias_8 = tl.load(norm_bias_ptr + col)\n    add_9 = mul_7 + norm_bias_8\n    mul_10 = add_9 * 0.5\n    mul_11 = add_9 * 0.7071067811865476\n    erf_12 = tl.erf(mul_11)\n    add_13 = erf_12 + 1.0\n    mul_14 = mul_10 * add_13\n    tl.store(gelu_ptr + (row * 2048 + col), mul_14)\n\n\ndef launch_layer_norm_gelu(device, x, norm_weight, norm_bias):\n    gelu = torch.empty_strided((32768, 2048), (2048, 1), dtype=torch.float32, device=device)\n    layer_norm_gelu_kernel[(32768,)](\n        x,\n        norm_weight,\n        norm_bias,\n        gelu,\n        num_warps=8,\n        enable_fp_fusion=False,\n    )\n    return gelu\n\n\ndef ok_run(self, device, x, norm_weight, norm_bias):\n    gelu = launch_layer_norm_gelu(device, x, norm_weight, norm_bias)\n    return gelu\n\n\n# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.\nOK_BUILT_FOR = (\n    (\"x\", torch.float32, (32768, 2048), (2048, 1), False),\n    (\"norm_weight\", torch.float32, (2048,), (1,), False),\n    (\"norm_bias\", torch.float32, (2048,), (1,), False),\n)\n\n\nclass ModelNew(Model):\n    \"\"\"`Model`, run by the kernels above whenever a call is one they were built for.\"\"\"\n\n    def forward(self, x):\n        ok_reason = \"its mode, settings or arguments differ from those it was built for\"\n        if matches_trace(self, x):\n            ok_tensors = (x, self.norm.weight, self.norm.bias)\n            ok_device = getattr(ok_tensors[0], \"device\", None)\n            ok_reason = ok_obstacle(ok_tensors, ok_device)\n            if ok_reason is None:\n                with torch.cuda.device(ok_device.index if ok_device.type == \"cuda\" else -1):\n                    return ok_run(self, ok_device, *ok_tensors)\n        ok_warn(ok_reason)\n        return super().forward(x)\n"');
INSERT INTO "search_state" VALUES(82,4,'fact','sweep','"examples/sweep.json"');
INSERT INTO "search_state" VALUES(83,3,'fact','baselines','{"eager_ms":0.19944000244140625,"compile_ms":0.048847999423742294}');
INSERT INTO "search_state" VALUES(84,7,'strategy','1','{"name":"fused kernels","description":"The compiler''s plan with 1 of its own kernels.","scope":"rules","relieves":[],"parents":[],"status":"frontier","attempts":4,"correct":4,"correct_rate":1.0,"iterations":4,"best_ms":0.268095999956131}');
INSERT INTO "search_state" VALUES(85,7,'strategy','2','{"name":"PyTorch alone","description":"The compiler''s plan with 0 of its own kernels.","scope":"rules","relieves":[],"parents":[],"status":"frontier","attempts":1,"correct":1,"correct_rate":1.0,"iterations":1,"best_ms":0.6057919859886169}');
INSERT INTO "search_state" VALUES(86,7,'intent','1','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.48516139395599744,"status":"done","attempts":4,"failures":0,"misses":0,"best_ms":0.268095999956131,"best_experiment":5,"last_experiment":5}');
INSERT INTO "search_state" VALUES(87,7,'intent','2','{"id":2,"parent":1,"text":"Find the fastest schedule for silu_mul","strategy":"fused kernels","group":"silu_mul","origin":"compiler","priority":1.0,"status":"done","attempts":3,"failures":0,"misses":2,"best_ms":0.2672959864139557,"best_experiment":1,"last_experiment":3}');
INSERT INTO "search_state" VALUES(88,7,'intent','3','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.4,"status":"done","attempts":1,"failures":0,"misses":1,"best_ms":0.6057919859886169,"best_experiment":4,"last_experiment":4}');
INSERT INTO "search_state" VALUES(89,7,'fact','seconds','0.46007427099999987');
INSERT INTO "search_state" VALUES(90,7,'fact','baselines','{"eager_ms":0.5254400074481964,"compile_ms":0.26449599862098694}');
INSERT INTO "search_state" VALUES(92,7,'fact','source','"# Written by openkernel. First the reference, then its kernels, then `ModelNew`.\nimport torch\nfrom torch import nn\n\n\nclass Model(nn.Module):\n    def forward(self, x):\n        gate, value = x.chunk(2, dim=-1)\n        return nn.functional.silu(gate) * value\n\n\ndef matches_trace(self, x):\n    \"\"\"Whether the arguments and attributes that the kernels have built in are unchanged.\"\"\"\n    try:\n        return bool(\n            isinstance(x, torch.Tensor)\n        )\n    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):\n        return False\n\n\nimport warnings\n\nimport torch\nimport triton\nimport triton.language as tl\n\n\ndef ok_has_strides(tensor, strides):\n    actual = tensor.stride()\n    return actual == strides or all(\n        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)\n    )\n\n\ndef ok_obstacle(tensors, device):\n    \"\"\"Why the kernels cannot run on these tensors, or None.\"\"\"\n    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):\n        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:\n            return f\"{name} is not a {dtype} tensor of shape {shape}\"\n        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):\n            return f\"{name} does not have the strides {strides}\"\n        if tensor.is_neg():\n            return f\"{name} is a lazily negated view\"\n        if not (tensor.is_cpu if on_host else tensor.device == device):\n            return f\"{name} is on {tensor.device}\"\n        if tensor.requires_grad and torch.is_grad_enabled():\n            return \"the kernels compute no gradients (call it under torch.no_grad())\"\n    if device.type != \"cuda\" and not triton.knobs.runtime.interpret:\n        return \"the tensors are not on a GPU\"\n    if torch.is_autocast_enabled(device.type):\n        return \"autocast is on\"\n    has_tangents = torch.autograd.forward_ad._current_level >= 0\n    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():\n        return \"forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels\"\n    return None\n\n\ndef ok_warn(reason):\n    warnings.warn(f\"ModelNew falls back to PyTorch: {reason}\", RuntimeWarning, stacklevel=2)\n\n\n# Pointwise over 67108864 elements.\n# Computes silu, mul.\n# Schedule: block_cols=512, block_rows=1, columns=0, warps=4.\n@triton.jit\ndef silu_mul_kernel(x_ptr, mul_ptr):\n    BLOCK: tl.constexpr = 512\n    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n    x_0 = tl.load(x_ptr + (index // 4096 * 8192 + index % 4096))\n    sigmoid_1 = 1 / (1 + tl.exp(-x_0))\n    mul_2 = x_0 * sigmoid_1\n    x_3 = tl.load(x_ptr + (index // 4096 * 8192 + index % 4096 + 4096))\n    mul_4 = mul_2 * x_3\n    tl.store(mul_ptr + index, mul_4)\n\n\ndef launch_silu_mul(device, x):\n    mul = torch.empty_strided((16384, 4096), (4096, 1), dtype=torch.float32, device=device)\n    silu_mul_kernel[(131072,)](x, mul, num_warps=4, enable_fp_fusion=False)\n    return mul\n\n\ndef ok_run(self, device, x):\n    mul = launch_silu_mul(device, x)\n    return mul\n\n\n# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.\nOK_BUILT_FOR = (\n    (\"x\", torch.float32, (16384, 8192), (8192, 1), False),\n)\n\n\nclass ModelNew(Model):\n    \"\"\"`Model`, run by the kernels above whenever a call is one they were built for.\"\"\"\n\n    def forward(self, x):\n        ok_reason = \"its mode, settings or arguments differ from those it was built for\"\n        if matches_trace(self, x):\n            ok_tensors = (x,)\n            ok_device = getattr(ok_tensors[0], \"device\", None)\n            ok_reason = ok_obstacle(ok_tensors, ok_device)\n            if ok_reason is None:\n                with torch.cuda.device(ok_device.index if ok_device.type == \"cuda\" else -1):\n                    return ok_run(self, ok_device, *ok_tensors)\n        ok_warn(ok_reason)\n        return super().forward(x)\n"');
INSERT INTO "search_state" VALUES(93,7,'fact','sweep','"examples/sweep.json"');
INSERT INTO "search_state" VALUES(94,5,'strategy','1','{"name":"fused kernels","description":"The compiler''s plan with 1 of its own kernels.","scope":"rules","relieves":[],"parents":[],"status":"frontier","attempts":4,"correct":4,"correct_rate":1.0,"iterations":2,"best_ms":0.3585920035839081}');
INSERT INTO "search_state" VALUES(95,5,'strategy','2','{"name":"PyTorch alone","description":"The compiler''s plan with 0 of its own kernels.","scope":"rules","relieves":[],"parents":[],"status":"frontier","attempts":1,"correct":1,"correct_rate":1.0,"iterations":1,"best_ms":1.571552038192749}');
INSERT INTO "search_state" VALUES(96,5,'intent','1','{"id":1,"parent":null,"text":"Run the graph as fused kernels","strategy":"fused kernels","group":"","origin":"compiler","priority":0.4900013331200346,"status":"done","attempts":4,"failures":0,"misses":0,"best_ms":0.3585920035839081,"best_experiment":2,"last_experiment":5}');
INSERT INTO "search_state" VALUES(97,5,'intent','2','{"id":2,"parent":1,"text":"Find the fastest schedule for mul_masked_fill_softmax","strategy":"fused kernels","group":"mul_masked_fill_softmax","origin":"compiler","priority":1.0,"status":"done","attempts":3,"failures":0,"misses":0,"best_ms":0.3569279909133911,"best_experiment":3,"last_experiment":3}');
INSERT INTO "search_state" VALUES(98,5,'intent','3','{"id":3,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.4,"status":"done","attempts":1,"failures":0,"misses":1,"best_ms":1.571552038192749,"best_experiment":4,"last_experiment":4}');
INSERT INTO "search_state" VALUES(99,5,'fact','seconds','5.918346143999983');
INSERT INTO "search_state" VALUES(100,5,'fact','baselines','{"eager_ms":1.5434560179710388,"compile_ms":0.38361600041389465}');
INSERT INTO "search_state" VALUES(102,5,'fact','source','"# Written by openkernel. First the reference, then its kernels, then `ModelNew`.\nimport torch\nfrom torch import nn\n\n\nclass Model(nn.Module):\n    def __init__(self, scale):\n        super().__init__()\n        self.scale = scale\n\n    def forward(self, scores, is_padding):\n        return (scores * self.scale).masked_fill(is_padding, -1e9).softmax(dim=-1)\n\n\ndef matches_trace(self, scores, is_padding):\n    \"\"\"Whether the arguments and attributes that the kernels have built in are unchanged.\"\"\"\n    try:\n        return bool(\n            isinstance(scores, torch.Tensor)\n            and isinstance(is_padding, torch.Tensor)\n            and type(self.scale) is float and self.scale == 0.125\n        )\n    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):\n        return False\n\n\nimport warnings\n\nimport torch\nimport triton\nimport triton.language as tl\n\n\n@triton.jit\ndef ok_finite_or_zero(x):\n    return tl.where(tl.abs(x) == float(\"inf\"), 0.0, x)\n\n\n@triton.jit\ndef ok_fold_softmax(peak, total):\n    row_peak = tl.max(peak, 1, keep_dims=True)\n    rescaled = total * tl.exp(peak - ok_finite_or_zero(row_peak))\n    return row_peak, tl.sum(rescaled, 1, keep_dims=True)\n\n\ndef ok_has_strides(tensor, strides):\n    actual = tensor.stride()\n    return actual == strides or all(\n        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)\n    )\n\n\ndef ok_obstacle(tensors, device):\n    \"\"\"Why the kernels cannot run on these tensors, or None.\"\"\"\n    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):\n        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:\n            return f\"{name} is not a {dtype} tensor of shape {shape}\"\n        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):\n            return f\"{name} does not have the strides {strides}\"\n        if tensor.is_neg():\n            return f\"{name} is a lazily negated view\"\n        if not (tensor.is_cpu if on_host else tensor.device == device):\n            return f\"{name} is on {tensor.device}\"\n        if tensor.requires_grad and torch.is_grad_enabled():\n            return \"the kernels compute no gradients (call it under torch.no_grad())\"\n    if device.type != \"cuda\" and not triton.knobs.runtime.interpret:\n        return \"the tensors are not on a GPU\"\n    if torch.is_autocast_enabled(device.type):\n        return \"autocast is on\"\n    has_tangents = torch.autograd.forward_ad._current_level >= 0\n    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():\n        return \"forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels\"\n    return None\n\n\ndef ok_warn(reason):\n    warnings.warn(f\"ModelNew falls back to PyTorch: {reason}\", RuntimeWarning, stacklevel=2)\n\n\n# Reduction of 131072 rows of 1024.\n# Computes mul, masked_fill, softmax.\n# Schedule: block_cols=1024, block_rows=1, splits=1, warps=4.\n@triton.jit\ndef mul_masked_fill_softmax_kernel(is_padding_ptr, scores_ptr, softmax_ptr):\n    BLOCK_ROWS: tl.constexpr = 1\n    BLOCK_COLS: tl.constexpr = 1024\n    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]\n    col = tl.arange(0, BLOCK_COLS)[None, :]\n    is_padding_0 = tl.load(is_padding_ptr + (row // 16384 * 1024 + col))\n    scores_1 = tl.load(scores_ptr + (row * 1024 + col))\n    mul_2 = scores_1 * 0.125\n    where_3 = tl.where(is_padding_0, -1000000000.0, mul_2)\n    peak_r0 = where_3\n    exp_sum_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 1, tl.float32)\n    peak_r0, exp_sum_r0 = ok_fold_softmax(peak_r0, exp_sum_r0)\n    sub_4 = where_3 - peak_r0\n    exp_5 = tl.exp(sub_4)\n    sub_6 = peak_r0 - peak_r0\n    add_7 = exp_sum_r0 + sub_6\n    div_8 = tl.div_rn(1.0, add_7)\n    mul_9 = exp_5 * div_8\n    tl.store(softmax_ptr + (row * 1024 + col), mul_9)\n\n\ndef launch_mul_masked_fill_softmax(device, is_padding, scores):\n    softmax = torch.empty_strided(\n        (8, 16, 1024, 1024),\n        (16777216, 1048576, 1024, 1),\n        dtype=torch.float32,\n        device=device,\n    )\n    mul_masked_fill_softmax_kernel[(131072,)](\n        is_padding,\n        scores,\n        softmax,\n        num_warps=4,\n        enable_fp_fusion=False,\n    )\n    return softmax\n\n\ndef ok_run(self, device, scores, is_padding):\n    softmax = launch_mul_masked_fill_softmax(device, is_padding, scores)\n    return softmax\n\n\n# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.\nOK_BUILT_FOR = (\n    (\"scores\", torch.float32, (8, 16, 1024, 1024), (16777216, 1048576, 1024, 1), False),\n    (\"is_padding\", torch.bool, (8, 1, 1, 1024), (1024, 1024, 1024, 1), False),\n)\n\n\nclass ModelNew(Model):\n    \"\"\"`Model`, run by the kernels above whenever a call is one they were built for.\"\"\"\n\n    def forward(self, scores, is_padding):\n        ok_reason = \"its mode, settings or arguments differ from those it was built for\"\n        if matches_trace(self, scores, is_padding):\n            ok_tensors = (scores, is_padding)\n            ok_device = getattr(ok_tensors[0], \"device\", None)\n            ok_reason = ok_obstacle(ok_tensors, ok_device)\n            if ok_reason is None:\n                with torch.cuda.device(ok_device.index if ok_device.type == \"cuda\" else -1):\n                    return ok_run(self, ok_device, *ok_tensors)\n        ok_warn(ok_reason)\n        return super().forward(scores, is_padding)\n"');
INSERT INTO "search_state" VALUES(103,5,'fact','sweep','"examples/sweep.json"');
INSERT INTO "search_state" VALUES(104,8,'fact','budget','{"max_iterations":5,"max_time_s":null,"max_cost_usd":null,"target_speedup":null,"patience":12}');
INSERT INTO "search_state" VALUES(105,8,'fact','roofline','{"t_min_ms":0.41673424339599757,"bound":"compute","flops":137657073664.0,"bytes":100691968.0}');
INSERT INTO "search_state" VALUES(106,8,'fact','peaks','{"bytes_per_s":3350000000000.0,"flops_per_s":330323403573036.2}');
INSERT INTO "search_state" VALUES(107,8,'strategy','1','{"name":"matmul by split","description":"The compiler''s plan with 6 of its own kernels.","scope":"rules","relieves":[],"parents":[],"status":"frontier","attempts":4,"correct":4,"correct_rate":1.0,"iterations":3,"best_ms":0.9385280013084412}');
INSERT INTO "search_state" VALUES(108,8,'strategy','2','{"name":"matmul by split_left_inline","description":"The compiler''s plan with 5 of its own kernels.","scope":"rules","relieves":[],"parents":[],"status":"dominated","attempts":4,"correct":4,"correct_rate":1.0,"iterations":3,"best_ms":1.0140479803085327}');
INSERT INTO "search_state" VALUES(109,8,'strategy','3','{"name":"matmul by PyTorch","description":"The compiler''s plan with 3 of its own kernels.","scope":"rules","relieves":[],"parents":[],"status":"dominated","attempts":1,"correct":1,"correct_rate":1.0,"iterations":1,"best_ms":3.426624059677124}');
INSERT INTO "search_state" VALUES(110,8,'strategy','4','{"name":"PyTorch alone","description":"The compiler''s plan with 0 of its own kernels.","scope":"rules","relieves":[],"parents":[],"status":"dominated","attempts":1,"correct":1,"correct_rate":1.0,"iterations":1,"best_ms":2.998080015182495}');
INSERT INTO "search_state" VALUES(111,8,'intent','1','{"id":1,"parent":null,"text":"Run the graph as matmul by split","strategy":"matmul by split","group":"","origin":"compiler","priority":0.5,"status":"done","attempts":4,"failures":0,"misses":0,"best_ms":0.9385280013084412,"best_experiment":3,"last_experiment":9}');
INSERT INTO "search_state" VALUES(112,8,'intent','2','{"id":2,"parent":1,"text":"Find the fastest schedule for layer_norm_linear","strategy":"matmul by split","group":"layer_norm_linear","origin":"compiler","priority":0.03370786324624329,"status":"done","attempts":3,"failures":0,"misses":2,"best_ms":0.028991999104619026,"best_experiment":1,"last_experiment":3}');
INSERT INTO "search_state" VALUES(113,8,'intent','3','{"id":3,"parent":1,"text":"Find the fastest schedule for prepare_up_weight","strategy":"matmul by split","group":"prepare_up_weight","origin":"compiler","priority":0.01681672727441567,"status":"done","attempts":3,"failures":0,"misses":0,"best_ms":0.0144640002399683,"best_experiment":3,"last_experiment":3}');
INSERT INTO "search_state" VALUES(114,8,'intent','4','{"id":4,"parent":1,"text":"Find the fastest schedule for layer_norm_linear_gelu","strategy":"matmul by split","group":"layer_norm_linear_gelu","origin":"compiler","priority":0.4330443180748079,"status":"done","attempts":2,"failures":0,"misses":1,"best_ms":0.3739840090274811,"best_experiment":1,"last_experiment":2}');
INSERT INTO "search_state" VALUES(115,8,'intent','5','{"id":5,"parent":1,"text":"Find the fastest schedule for prepare_gelu","strategy":"matmul by split","group":"prepare_gelu","origin":"compiler","priority":0.10257459507106947,"status":"done","attempts":3,"failures":0,"misses":0,"best_ms":0.08822400122880936,"best_experiment":3,"last_experiment":3}');
INSERT INTO "search_state" VALUES(116,8,'intent','6','{"id":6,"parent":1,"text":"Find the fastest schedule for prepare_down_weight","strategy":"matmul by split","group":"prepare_down_weight","origin":"compiler","priority":0.016444675124857356,"status":"done","attempts":3,"failures":0,"misses":2,"best_ms":0.01414399966597557,"best_experiment":1,"last_experiment":3}');
INSERT INTO "search_state" VALUES(117,8,'intent','7','{"id":7,"parent":1,"text":"Find the fastest schedule for linear_add","strategy":"matmul by split","group":"linear_add","origin":"compiler","priority":0.3971765286299485,"status":"done","attempts":2,"failures":0,"misses":1,"best_ms":0.34300801157951355,"best_experiment":1,"last_experiment":2}');
INSERT INTO "search_state" VALUES(118,8,'intent','8','{"id":8,"parent":null,"text":"Run the graph as matmul by split_left_inline","strategy":"matmul by split_left_inline","group":"","origin":"compiler","priority":0.5,"status":"done","attempts":4,"failures":0,"misses":4,"best_ms":1.0140479803085327,"best_experiment":6,"last_experiment":10}');
INSERT INTO "search_state" VALUES(119,8,'intent','9','{"id":9,"parent":8,"text":"Find the fastest schedule for layer_norm_linear","strategy":"matmul by split_left_inline","group":"layer_norm_linear","origin":"compiler","priority":0.0340829108746818,"status":"done","attempts":3,"failures":0,"misses":1,"best_ms":0.029440000653266907,"best_experiment":5,"last_experiment":6}');
INSERT INTO "search_state" VALUES(120,8,'intent','10','{"id":10,"parent":8,"text":"Find the fastest schedule for prepare_up_weight","strategy":"matmul by split_left_inline","group":"prepare_up_weight","origin":"compiler","priority":0.01655984866612072,"status":"done","attempts":3,"failures":0,"misses":0,"best_ms":0.014303999952971935,"best_experiment":6,"last_experiment":6}');
INSERT INTO "search_state" VALUES(121,8,'intent','11','{"id":11,"parent":8,"text":"Find the fastest schedule for layer_norm_linear_gelu","strategy":"matmul by split_left_inline","group":"layer_norm_linear_gelu","origin":"compiler","priority":0.42860834100199763,"status":"done","attempts":2,"failures":0,"misses":1,"best_ms":0.3715519905090332,"best_experiment":4,"last_experiment":5}');
INSERT INTO "search_state" VALUES(122,8,'intent','12','{"id":12,"parent":8,"text":"Find the fastest schedule for prepare_down_weight","strategy":"matmul by split_left_inline","group":"prepare_down_weight","origin":"compiler","priority":0.015040936661809648,"status":"done","attempts":3,"failures":0,"misses":1,"best_ms":0.012992000207304955,"best_experiment":5,"last_experiment":6}');
INSERT INTO "search_state" VALUES(123,8,'intent','13','{"id":13,"parent":8,"text":"Find the fastest schedule for linear_add","strategy":"matmul by split_left_inline","group":"linear_add","origin":"compiler","priority":0.5052417858406417,"status":"done","attempts":2,"failures":0,"misses":1,"best_ms":0.43798398971557617,"best_experiment":4,"last_experiment":5}');
INSERT INTO "search_state" VALUES(124,8,'intent','14','{"id":14,"parent":null,"text":"Run the graph as matmul by PyTorch","strategy":"matmul by PyTorch","group":"","origin":"compiler","priority":0.5,"status":"done","attempts":1,"failures":0,"misses":1,"best_ms":3.426624059677124,"best_experiment":7,"last_experiment":7}');
INSERT INTO "search_state" VALUES(125,8,'intent','15','{"id":15,"parent":14,"text":"Find the fastest schedule for layer_norm","strategy":"matmul by PyTorch","group":"layer_norm","origin":"compiler","priority":0.009641428113176675,"status":"done","attempts":1,"failures":0,"misses":0,"best_ms":0.02768000029027462,"best_experiment":7,"last_experiment":7}');
INSERT INTO "search_state" VALUES(126,8,'intent','16','{"id":16,"parent":14,"text":"Find the fastest schedule for gelu","strategy":"matmul by PyTorch","group":"gelu","origin":"compiler","priority":0.031153517004509693,"status":"done","attempts":1,"failures":0,"misses":0,"best_ms":0.0894400030374527,"best_experiment":7,"last_experiment":7}');
INSERT INTO "search_state" VALUES(127,8,'intent','17','{"id":17,"parent":14,"text":"Find the fastest schedule for add","strategy":"matmul by PyTorch","group":"add","origin":"compiler","priority":0.011469398574064066,"status":"done","attempts":1,"failures":0,"misses":0,"best_ms":0.03292800113558769,"best_experiment":7,"last_experiment":7}');
INSERT INTO "search_state" VALUES(128,8,'intent','18','{"id":18,"parent":null,"text":"Run the graph as PyTorch alone","strategy":"PyTorch alone","group":"","origin":"compiler","priority":0.5,"status":"done","attempts":1,"failures":0,"misses":1,"best_ms":2.998080015182495,"best_experiment":8,"last_experiment":8}');
INSERT INTO "search_state" VALUES(129,8,'fact','seconds','35.414997241');
INSERT INTO "search_state" VALUES(130,8,'fact','baselines','{"eager_ms":2.8808000087738037,"compile_ms":2.9925119876861572}');
INSERT INTO "search_state" VALUES(132,8,'fact','start','11');
INSERT INTO "search_state" VALUES(133,8,'strategy','5','{"name":"fusion","description":"Merge neighbouring operators into one kernel, so that what lies between them never reaches memory.","scope":"shared","relieves":["memory","launch"],"parents":[],"status":"untried","attempts":0,"correct":0,"correct_rate":null,"iterations":0,"best_ms":null}');
INSERT INTO "search_state" VALUES(134,8,'strategy','6','{"name":"algebra","description":"Do less work by an identity that holds for all inputs and parameters: move sums and means through linear operators, fold scales, drop dead work.","scope":"shared","relieves":["compute","memory"],"parents":[],"status":"untried","attempts":0,"correct":0,"correct_rate":null,"iterations":0,"best_ms":null}');
INSERT INTO "search_state" VALUES(135,8,'strategy','7','{"name":"memory access","description":"Make accesses coalesced and 16 bytes wide, read each input once, and keep what is reused in registers or shared memory.","scope":"shared","relieves":["memory","latency"],"parents":[],"status":"untried","attempts":0,"correct":0,"correct_rate":null,"iterations":0,"best_ms":null}');
INSERT INTO "search_state" VALUES(136,8,'strategy','8','{"name":"tiling","description":"Change block sizes, warps, stages and splits, so that the grid makes whole waves and nothing spills.","scope":"triton","relieves":["occupancy","latency","compute"],"parents":[],"status":"frontier","attempts":3,"correct":2,"correct_rate":0.6666666666666666,"iterations":2,"best_ms":1.2415040135383606}');
INSERT INTO "search_state" VALUES(137,8,'strategy','9','{"name":"autotune space","description":"Give the kernel a @triton.autotune list of at most eight configurations around the present one. Use restore_value or reset_to_zero for anything updated in place.","scope":"triton","relieves":["occupancy"],"parents":[],"status":"frontier","attempts":2,"correct":2,"correct_rate":1.0,"iterations":1,"best_ms":1.2534719705581665}');
INSERT INTO "search_state" VALUES(138,8,'strategy','10','{"name":"Proton scopes","description":"Use the per-kernel times, as Proton attributes them, to find the launch that costs most for its bytes, and merge it away or make it persistent.","scope":"triton","relieves":["launch","latency"],"parents":[],"status":"untried","attempts":0,"correct":0,"correct_rate":null,"iterations":0,"best_ms":null}');
INSERT INTO "search_state" VALUES(139,8,'intent','19','{"id":19,"parent":null,"text":"Keep more of the first matmul''s operands in flight.","strategy":"tiling","group":"layer_norm_linear_gelu","origin":"model","priority":0.3078,"status":"done","attempts":3,"failures":0,"misses":2,"best_ms":1.2415040135383606,"best_experiment":13,"last_experiment":15}');
INSERT INTO "search_state" VALUES(140,8,'intent','20','{"id":20,"parent":null,"text":"Fit two blocks of the second matmul on each multiprocessor.","strategy":"autotune space","group":"layer_norm_linear_gelu","origin":"model","priority":0.252,"status":"done","attempts":2,"failures":0,"misses":2,"best_ms":1.2534719705581665,"best_experiment":14,"last_experiment":16}');
INSERT INTO "search_state" VALUES(141,8,'strategy','11','{"name":"autotune space + tiling","description":"Change block sizes, warps, stages and splits, so that the grid makes whole waves and nothing spills. Also: Give the kernel a @triton.autotune list of at most eight configurations around the present one. Use restore_value or reset_to_zero for anything updated in place.","scope":"triton","relieves":["launch"],"parents":["tiling","autotune space"],"status":"untried","attempts":0,"correct":0,"correct_rate":null,"iterations":0,"best_ms":null}');
INSERT INTO "search_state" VALUES(142,8,'fact','source','"# Written by openkernel. First the reference, then its kernels, then `ModelNew`.\nimport torch\nfrom torch import nn\n\n\nclass Model(nn.Module):\n    def __init__(self, width):\n        super().__init__()\n        self.norm = nn.LayerNorm(width)\n        self.up = nn.Linear(width, 4 * width)\n        self.down = nn.Linear(4 * width, width)\n\n    def forward(self, x):\n        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))\n\n\ndef matches_trace(self, x):\n    \"\"\"Whether the arguments and attributes that the kernels have built in are unchanged.\"\"\"\n    try:\n        return bool(\n            isinstance(x, torch.Tensor)\n            and type(layernorm := self.norm) is torch.nn.LayerNorm\n            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)\n            and isinstance(layernorm.weight, torch.Tensor)\n            and isinstance(layernorm.bias, torch.Tensor)\n            and layernorm.normalized_shape == (1024,)\n            and type(layernorm.eps) is float and layernorm.eps == 1e-05\n            and ''forward'' not in layernorm.__dict__\n            and type(linear := self.up) is torch.nn.Linear\n            and not (linear._forward_pre_hooks or linear._forward_hooks)\n            and isinstance(linear.weight, torch.Tensor)\n            and isinstance(linear.bias, torch.Tensor)\n            and ''forward'' not in linear.__dict__\n            and type(linear_1 := self.down) is torch.nn.Linear\n            and not (linear_1._forward_pre_hooks or linear_1._forward_hooks)\n            and isinstance(linear_1.weight, torch.Tensor)\n            and isinstance(linear_1.bias, torch.Tensor)\n            and ''forward'' not in linear_1.__dict__\n            and not torch.nn.modules.module._global_forward_pre_hooks\n            and not torch.nn.modules.module._global_forward_hooks\n        )\n    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):\n        return False\n\n\nimport warnings\n\nimport torch\nimport triton\nimport triton.language as tl\nfrom triton.tools.tensor_descriptor import TensorDescriptor\n\n\n@triton.jit\ndef ok_one_plus_erf(x):\n    \"\"\"Within 2e-7, from a minimax polynomial for log2(erfc(|x|)).\"\"\"\n    size = tl.abs(x)\n    power = tl.fma(size, -2.99907188e-05, 0.000331651274)\n    power = tl.fma(power, size, -0.00115965388)\n    power = tl.fma(power, size, -0.00125139009)\n    power = tl.fma(power, size, 0.0286174957)\n    power = tl.fma(power, size, -0.148623794)\n    power = tl.fma(power, size, -0.918391228)\n    tail = tl.exp2(tl.fma(power, size, -1.62791002) * size)\n    return tl.where(x > 0, 2 - tail, tail)\n\n\n@triton.jit\ndef ok_larger(a, b):\n    return tl.maximum(a, b, tl.PropagateNan.ALL)\n\n\n@triton.jit\ndef ok_smaller(a, b):\n    return tl.minimum(a, b, tl.PropagateNan.ALL)\n\n\n@triton.jit\ndef ok_fold_extreme(x, LARGEST: tl.constexpr):\n    \"\"\"Each row''s largest or smallest value, or NaN if it has one.\"\"\"\n    if LARGEST:\n        best = tl.reduce(x, -1, ok_larger, keep_dims=True)\n    else:\n        best = tl.reduce(x, -1, ok_smaller, keep_dims=True)\n    return best\n\n\n@triton.jit\ndef ok_moments(x, present, count):\n    mean = tl.sum(tl.where(present, x, 0.0), -1, keep_dims=True) / count\n    apart = tl.where(present, x - mean, 0.0)\n    return tl.zeros_like(mean) + count, mean, tl.sum(apart * apart, -1, keep_dims=True)\n\n\n@triton.jit\ndef ok_tile_of(tile, TILES_M: tl.constexpr, TILES_N: tl.constexpr):\n    \"\"\"Walks bands of eight rows of tiles, so that neighbours share operands in L2.\"\"\"\n    band = tile // (8 * TILES_N)\n    height = tl.minimum(TILES_M - band * 8, 8)\n    within = tile % (8 * TILES_N)\n    return band * 8 + within % height, within // height\n\n\n@triton.jit\ndef ok_split_scale(largest, EXPONENT: tl.constexpr):\n    \"\"\"The power of two that brings `largest` to [2^EXPONENT, 2^(EXPONENT + 1)).\n\n    It stays within 2^-60 and 2^60, so that the product of two is exact.\n    \"\"\"\n    exponent = 254 + EXPONENT - ((largest.to(tl.int32, bitcast=True) >> 23) & 255)\n    return (tl.minimum(tl.maximum(exponent, 67), 187) << 23).to(tl.float32, bitcast=True)\n\n\n@triton.jit\ndef ok_inverse_scale(scale):\n    return ((254 << 23) - scale.to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)\n\n\n@triton.jit\ndef ok_doubtful_lines(largest, smallest, vanished, ENOUGH: tl.constexpr):\n    too_small = (largest < ENOUGH) & ((largest > 0) | vanished) & (smallest < float(\"inf\"))\n    return tl.max((too_small | (largest == float(\"inf\"))).to(tl.int32)) > 0\n\n\n@triton.jit\ndef ok_split_failed(product, row_smallest, column_smallest, ENOUGH: tl.constexpr):\n    \"\"\"Whether a tile of scaled fp16 products is less accurate than fp32 would be.\n\n    Two fp16 halves hold 20 bits or more of a scaled value above 2^-5, and nothing of one below\n    2^-24. Where an operand has a smaller value, or overflowed, every row and column of the tile\n    must be finite and reach ENOUGH, which dwarfs all that can have been lost.\n    \"\"\"\n    smallest = tl.minimum(tl.min(row_smallest), tl.min(column_smallest))\n    failed = smallest < 2.0**-5\n    if failed:\n        size = tl.where(product == product, tl.abs(product), float(\"inf\"))\n        vanished = smallest < 2.0**-24\n        rows = ok_doubtful_lines(tl.max(size, 1, keep_dims=True), row_smallest, vanished, ENOUGH)\n        columns = tl.max(size, 0, keep_dims=True)\n        failed = rows | ok_doubtful_lines(columns, column_smallest, vanished, ENOUGH)\n    return failed\n\n\ndef ok_descriptor(tensor, shape, strides, block):\n    if tensor.data_ptr() % 16:  # the copy engine needs an aligned start\n        span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides))\n        tensor = tensor.as_strided((span,), (1,)).clone()\n    return TensorDescriptor(tensor, shape, strides, block)\n\n\ndef ok_has_strides(tensor, strides):\n    actual = tensor.stride()\n    return actual == strides or all(\n        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)\n    )\n\n\ndef ok_obstacle(tensors, device):\n    \"\"\"Why the kernels cannot run on these tensors, or None.\"\"\"\n    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):\n        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:\n            return f\"{name} is not a {dtype} tensor of shape {shape}\"\n        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):\n            return f\"{name} does not have the strides {strides}\"\n        if tensor.is_neg():\n            return f\"{name} is a lazily negated view\"\n        if not (tensor.is_cpu if on_host else tensor.device == device):\n            return f\"{name} is on {tensor.device}\"\n        if tensor.requires_grad and torch.is_grad_enabled():\n            return \"the kernels compute no gradients (call it under torch.no_grad())\"\n    if device.type != \"cuda\" and not triton.knobs.runtime.interpret:\n        return \"the tensors are not on a GPU\"\n    if torch.is_autocast_enabled(device.type):\n        return \"autocast is on\"\n    has_tangents = torch.autograd.forward_ad._current_level >= 0\n    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():\n        return \"forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels\"\n    return None\n\n\ndef ok_warn(reason):\n    warnings.warn(f\"ModelNew falls back to PyTorch: {reason}\", RuntimeWarning, stacklevel=2)\n\n\n# Reduction of 8192 rows of 1024.\n# Computes layer_norm, linear.\n# Schedule: block_cols=1024, block_rows=1, meet=0, registers=0, splits=1, spread=0,\n#   strip=1, unroll=1, warps=4.\n@triton.jit\ndef layer_norm_linear_kernel(\n    x_ptr,\n    layer_norm_mean_ptr,\n    layer_norm_saved_ptr,\n    norm_weight_ptr,\n    norm_bias_ptr,\n    layer_norm_high_ptr,\n    layer_norm_low_ptr,\n    layer_norm_scale_ptr,\n    layer_norm_smallest_ptr,\n):\n    BLOCK_ROWS: tl.constexpr = 1\n    BLOCK_COLS: tl.constexpr = 1024\n    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]\n    col = tl.arange(0, BLOCK_COLS)[None, :]\n    x_0 = tl.load(x_ptr + (row * 1024) + col)\n    count_r0, mean_r0, deviations_r0 = ok_moments(x_0, True, 1024)\n    sub_1 = x_0 - mean_r0\n    mul_2 = deviations_r0 * 0.0009765625\n    add_3 = mul_2 + 1e-05\n    rsqrt_4 = tl.rsqrt(add_3)\n    mul_5 = sub_1 * rsqrt_4\n    norm_weight_6 = tl.load(norm_weight_ptr + col)\n    mul_7 = mul_5 * norm_weight_6\n    norm_bias_8 = tl.load(norm_bias_ptr + col)\n    add_9 = mul_7 + norm_bias_8\n    abs_10 = tl.abs(add_9)\n    max_r1 = abs_10\n    max_r1 = ok_fold_extreme(max_r1, True)\n    eq_11 = add_9 == 0.0\n    where_12 = tl.where(eq_11, float(\"inf\"), abs_10)\n    min_r2 = where_12\n    min_r2 = ok_fold_extreme(min_r2, False)\n    tl.store(layer_norm_mean_ptr + row, mean_r0)\n    tl.store(layer_norm_saved_ptr + row, rsqrt_4)\n    split_scale_13 = ok_split_scale(max_r1, 14)\n    tl.store(layer_norm_scale_ptr + row, split_scale_13)\n    mul_14 = max_r1 * split_scale_13\n    lt_15 = mul_14 < 65504.0\n    mul_16 = min_r2 * split_scale_13\n    where_17 = tl.where(lt_15, mul_16, 0.0)\n    tl.store(layer_norm_smallest_ptr + row, where_17)\n    mul_18 = add_9 * split_scale_13\n    cast_19 = mul_18.to(tl.float16).to(tl.float32)\n    tl.store(layer_norm_high_ptr + (row * 1024) + col, cast_19)\n    sub_20 = mul_18 - cast_19\n    tl.store(layer_norm_low_ptr + (row * 1024) + col, sub_20)\n\n\ndef launch_layer_norm_linear(device, x, norm_weight, norm_bias):\n    layer_norm_mean = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)\n    layer_norm_saved = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)\n    layer_norm_high = torch.empty_strided(\n        (1, 8192, 1024),\n        (8388608, 1024, 1),\n        dtype=torch.float16,\n        device=device,\n    )\n    layer_norm_low = torch.empty_strided(\n        (1, 8192, 1024),\n        (8388608, 1024, 1),\n        dtype=torch.float16,\n        device=device,\n    )\n    layer_norm_scale = torch.empty_strided(\n        (1, 8192, 1),\n        (8192, 1, 1),\n        dtype=torch.float32,\n        device=device,\n    )\n    layer_norm_smallest = torch.empty_strided(\n        (1, 8192, 1),\n        (8192, 1, 1),\n        dtype=torch.float32,\n        device=device,\n    )\n    layer_norm_linear_kernel[(8192,)](\n        x,\n        layer_norm_mean,\n        layer_norm_saved,\n        norm_weight,\n        norm_bias,\n        layer_norm_high,\n        layer_norm_low,\n        layer_norm_scale,\n        layer_norm_smallest,\n        num_warps=4,\n        enable_fp_fusion=False,\n    )\n    return layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest\n\n\n# Reduction of 4096 rows of 1024.\n# Computes linear.\n# Schedule: block_cols=1024, block_rows=4, meet=0, registers=0, splits=1, spread=0,\n#   strip=1, unroll=1, warps=4.\n@triton.jit\ndef prepare_up_weight_kernel(\n    up_weight_ptr,\n    up_weight_high_ptr,\n    up_weight_low_ptr,\n    up_weight_scale_ptr,\n    up_weight_smallest_ptr,\n):\n    BLOCK_ROWS: tl.constexpr = 4\n    BLOCK_COLS: tl.constexpr = 1024\n    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]\n    col = tl.arange(0, BLOCK_COLS)[None, :]\n    up_weight_0 = tl.load(up_weight_ptr + (row * 1024) + col)\n    abs_1 = tl.abs(up_weight_0)\n    max_r0 = abs_1\n    max_r0 = ok_fold_extreme(max_r0, True)\n    eq_2 = up_weight_0 == 0.0\n    where_3 = tl.where(eq_2, float(\"inf\"), abs_1)\n    min_r1 = where_3\n    min_r1 = ok_fold_extreme(min_r1, False)\n    split_scale_4 = ok_split_scale(max_r0, 14)\n    tl.store(up_weight_scale_ptr + row, split_scale_4)\n    mul_5 = max_r0 * split_scale_4\n    lt_6 = mul_5 < 65504.0\n    mul_7 = min_r1 * split_scale_4\n    where_8 = tl.where(lt_6, mul_7, 0.0)\n    tl.store(up_weight_smallest_ptr + row, where_8)\n    mul_9 = up_weight_0 * split_scale_4\n    cast_10 = mul_9.to(tl.float16).to(tl.float32)\n    tl.store(up_weight_high_ptr + (row * 1024) + col, cast_10)\n    sub_11 = mul_9 - cast_10\n    tl.store(up_weight_low_ptr + (row * 1024) + col, sub_11)\n\n\ndef launch_prepare_up_weight(device, up_weight):\n    up_weight_high = torch.empty_strided(\n        (1, 1024, 4096),\n        (4194304, 1, 1024),\n        dtype=torch.float16,\n        device=device,\n    )\n    up_weight_low = torch.empty_strided(\n        (1, 1024, 4096),\n        (4194304, 1, 1024),\n        dtype=torch.float16,\n        device=device,\n    )\n    up_weight_scale = torch.empty_strided(\n        (1, 1, 4096),\n        (4096, 4096, 1),\n        dtype=torch.float32,\n        device=device,\n    )\n    up_weight_smallest = torch.empty_strided(\n        (1, 1, 4096),\n        (4096, 4096, 1),\n        dtype=torch.float32,\n        device=device,\n    )\n    prepare_up_weight_kernel[(1024,)](\n        up_weight,\n        up_weight_high,\n        up_weight_low,\n        up_weight_scale,\n        up_weight_smallest,\n        num_warps=4,\n        enable_fp_fusion=False,\n    )\n    return up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest\n\n\n# Matmul of 8192 x 4096 x 1024 (m, n, k), batch 1, in fp16x3.\n# Computes layer_norm, linear, gelu.\n# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,\n#   stages=3, swap=0, tma=1, warps=8.\n@triton.jit\ndef layer_norm_linear_gelu_kernel(\n    x_ptr,\n    layer_norm_mean_ptr,\n    layer_norm_saved_ptr,\n    norm_weight_ptr,\n    norm_bias_ptr,\n    layer_norm_scale_ptr,\n    layer_norm_smallest_ptr,\n    up_weight_ptr,\n    up_weight_scale_ptr,\n    up_weight_smallest_ptr,\n    up_bias_ptr,\n    gelu_saved_ptr,\n    left_high_tiles,\n    left_low_tiles,\n    right_high_tiles,\n    right_low_tiles,\n):\n    BLOCK_M: tl.constexpr = 128\n    BLOCK_N: tl.constexpr = 128\n    BLOCK_K: tl.constexpr = 64\n    program = tl.program_id(0)\n    tile_m, tile_n = ok_tile_of(program % 2048, 64, 32)\n    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]\n    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]\n    k_begin: tl.constexpr = 0\n    k_end: tl.constexpr = 1024\n    left_scale = tl.load(layer_norm_scale_ptr + m)\n    left_smallest = tl.load(layer_norm_smallest_ptr + m)\n    right_scale = tl.load(up_weight_scale_ptr + n)\n    right_smallest = tl.load(up_weight_smallest_ptr + n)\n    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)\n    # Tensor cores truncate their running sum, so it is emptied after every chunk.\n    for chunk in tl.range(k_begin, k_end, 512):\n        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)\n        for within in range(0, 512, BLOCK_K):\n            k = chunk + within\n            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])\n            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])\n            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T\n            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T\n            chunk_sum = tl.dot(left_low, right_high, chunk_sum)\n            chunk_sum = tl.dot(left_high, right_low, chunk_sum)\n            chunk_sum = tl.dot(left_high, right_high, chunk_sum)\n        product += chunk_sum\n    failed = ok_split_failed(product, left_smallest, right_smallest, 131072.0)\n    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)\n    if failed:  # infinities, or values too far apart for fp16: use fp32''s range\n        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)\n        for k in tl.range(k_begin, k_end, 16, num_stages=1):\n            left_k = k + tl.arange(0, 16)[None, :]\n            x_0 = tl.load(x_ptr + (m * 1024 + left_k))\n            layer_norm_mean_1 = tl.load(layer_norm_mean_ptr + m)\n            sub_2 = x_0 - layer_norm_mean_1\n            layer_norm_saved_3 = tl.load(layer_norm_saved_ptr + m)\n            mul_4 = sub_2 * layer_norm_saved_3\n            norm_weight_5 = tl.load(norm_weight_ptr + left_k)\n            mul_6 = mul_4 * norm_weight_5\n            norm_bias_7 = tl.load(norm_bias_ptr + left_k)\n            add_8 = mul_6 + norm_bias_7\n            left = add_8\n            right_k = k + tl.arange(0, 16)[:, None]\n            right = tl.load(up_weight_ptr + (n * 1024 + right_k))\n            product = tl.dot(left, right, product, input_precision=\"tf32x3\")\n    up_bias_9 = tl.load(up_bias_ptr + n)\n    add_10 = product + up_bias_9\n    mul_11 = add_10 * 0.5\n    mul_12 = add_10 * 0.7071067811865476\n    one_plus_erf_13 = ok_one_plus_erf(mul_12)\n    mul_14 = mul_11 * one_plus_erf_13\n    tl.store(gelu_saved_ptr + (m * 4096 + n), mul_14)\n\n\ndef launch_layer_norm_linear_gelu(\n    device,\n    x,\n    layer_norm_mean,\n    layer_norm_saved,\n    norm_weight,\n    norm_bias,\n    layer_norm_high,\n    layer_norm_low,\n    layer_norm_scale,\n    layer_norm_smallest,\n    up_weight,\n    up_weight_high,\n    up_weight_low,\n    up_weight_scale,\n    up_weight_smallest,\n    up_bias,\n):\n    gelu_saved = torch.empty_strided((8192, 4096), (4096, 1), dtype=torch.float32, device=device)\n    layer_norm_linear_gelu_kernel[(2048,)](\n        x,\n        layer_norm_mean,\n        layer_norm_saved,\n        norm_weight,\n        norm_bias,\n        layer_norm_scale,\n        layer_norm_smallest,\n        up_weight,\n        up_weight_scale,\n        up_weight_smallest,\n        up_bias,\n        gelu_saved,\n        ok_descriptor(layer_norm_high, (8192, 1024), (1024, 1), (128, 64)),\n        ok_descriptor(layer_norm_low, (8192, 1024), (1024, 1), (128, 64)),\n        ok_descriptor(up_weight_high, (4096, 1024), (1024, 1), (128, 64)),\n        ok_descriptor(up_weight_low, (4096, 1024), (1024, 1), (128, 64)),\n        num_warps=8,\n        num_stages=3,\n        enable_fp_fusion=False,\n    )\n    return gelu_saved\n\n\n# Reduction of 8192 rows of 4096.\n# Computes linear_1.\n# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,\n#   strip=1, unroll=1, warps=4.\n@triton.jit\ndef prepare_gelu_kernel(\n    gelu_saved_ptr,\n    gelu_high_ptr,\n    gelu_low_ptr,\n    gelu_scale_ptr,\n    gelu_smallest_ptr,\n):\n    BLOCK_ROWS: tl.constexpr = 1\n    BLOCK_COLS: tl.constexpr = 4096\n    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]\n    col = tl.arange(0, BLOCK_COLS)[None, :]\n    gelu_saved_0 = tl.load(gelu_saved_ptr + (row * 4096) + col)\n    abs_1 = tl.abs(gelu_saved_0)\n    max_r0 = abs_1\n    max_r0 = ok_fold_extreme(max_r0, True)\n    eq_2 = gelu_saved_0 == 0.0\n    where_3 = tl.where(eq_2, float(\"inf\"), abs_1)\n    min_r1 = where_3\n    min_r1 = ok_fold_extreme(min_r1, False)\n    split_scale_4 = ok_split_scale(max_r0, 14)\n    tl.store(gelu_scale_ptr + row, split_scale_4)\n    mul_5 = max_r0 * split_scale_4\n    lt_6 = mul_5 < 65504.0\n    mul_7 = min_r1 * split_scale_4\n    where_8 = tl.where(lt_6, mul_7, 0.0)\n    tl.store(gelu_smallest_ptr + row, where_8)\n    mul_9 = gelu_saved_0 * split_scale_4\n    cast_10 = mul_9.to(tl.float16).to(tl.float32)\n    tl.store(gelu_high_ptr + (row * 4096) + col, cast_10)\n    sub_11 = mul_9 - cast_10\n    tl.store(gelu_low_ptr + (row * 4096) + col, sub_11)\n\n\ndef launch_prepare_gelu(device, gelu_saved):\n    gelu_high = torch.empty_strided(\n        (1, 8192, 4096),\n        (33554432, 4096, 1),\n        dtype=torch.float16,\n        device=device,\n    )\n    gelu_low = torch.empty_strided(\n        (1, 8192, 4096),\n        (33554432, 4096, 1),\n        dtype=torch.float16,\n        device=device,\n    )\n    gelu_scale = torch.empty_strided((1, 8192, 1), (8192, 1, 1), dtype=torch.float32, device=device)\n    gelu_smallest = torch.empty_strided(\n        (1, 8192, 1),\n        (8192, 1, 1),\n        dtype=torch.float32,\n        device=device,\n    )\n    prepare_gelu_kernel[(8192,)](\n        gelu_saved,\n        gelu_high,\n        gelu_low,\n        gelu_scale,\n        gelu_smallest,\n        num_warps=4,\n        enable_fp_fusion=False,\n    )\n    return gelu_high, gelu_low, gelu_scale, gelu_smallest\n\n\n# Reduction of 1024 rows of 4096.\n# Computes linear_1.\n# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,\n#   strip=1, unroll=1, warps=4.\n@triton.jit\ndef prepare_down_weight_kernel(\n    down_weight_ptr,\n    down_weight_high_ptr,\n    down_weight_low_ptr,\n    down_weight_scale_ptr,\n    down_weight_smallest_ptr,\n):\n    BLOCK_ROWS: tl.constexpr = 1\n    BLOCK_COLS: tl.constexpr = 4096\n    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]\n    col = tl.arange(0, BLOCK_COLS)[None, :]\n    down_weight_0 = tl.load(down_weight_ptr + (row * 4096) + col)\n    abs_1 = tl.abs(down_weight_0)\n    max_r0 = abs_1\n    max_r0 = ok_fold_extreme(max_r0, True)\n    eq_2 = down_weight_0 == 0.0\n    where_3 = tl.where(eq_2, float(\"inf\"), abs_1)\n    min_r1 = where_3\n    min_r1 = ok_fold_extreme(min_r1, False)\n    split_scale_4 = ok_split_scale(max_r0, 14)\n    tl.store(down_weight_scale_ptr + row, split_scale_4)\n    mul_5 = max_r0 * split_scale_4\n    lt_6 = mul_5 < 65504.0\n    mul_7 = min_r1 * split_scale_4\n    where_8 = tl.where(lt_6, mul_7, 0.0)\n    tl.store(down_weight_smallest_ptr + row, where_8)\n    mul_9 = down_weight_0 * split_scale_4\n    cast_10 = mul_9.to(tl.float16).to(tl.float32)\n    tl.store(down_weight_high_ptr + (row * 4096) + col, cast_10)\n    sub_11 = mul_9 - cast_10\n    tl.store(down_weight_low_ptr + (row * 4096) + col, sub_11)\n\n\ndef launch_prepare_down_weight(device, down_weight):\n    down_weight_high = torch.empty_strided(\n        (1, 4096, 1024),\n        (4194304, 1, 4096),\n        dtype=torch.float16,\n        device=device,\n    )\n    down_weight_low = torch.empty_strided(\n        (1, 4096, 1024),\n        (4194304, 1, 4096),\n        dtype=torch.float16,\n        device=device,\n    )\n    down_weight_scale = torch.empty_strided(\n        (1, 1, 1024),\n        (1024, 1024, 1),\n        dtype=torch.float32,\n        device=device,\n    )\n    down_weight_smallest = torch.empty_strided(\n        (1, 1, 1024),\n        (1024, 1024, 1),\n        dtype=torch.float32,\n        device=device,\n    )\n    prepare_down_weight_kernel[(1024,)](\n        down_weight,\n        down_weight_high,\n        down_weight_low,\n        down_weight_scale,\n        down_weight_smallest,\n        num_warps=4,\n        enable_fp_fusion=False,\n    )\n    return down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest\n\n\n# Matmul of 8192 x 1024 x 4096 (m, n, k), batch 1, in fp16x3.\n# Computes linear_1, add.\n# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,\n#   stages=3, swap=0, tma=1, warps=8.\n@triton.jit\ndef linear_add_kernel(\n    gelu_saved_ptr,\n    gelu_scale_ptr,\n    gelu_smallest_ptr,\n    down_weight_ptr,\n    down_weight_scale_ptr,\n    down_weight_smallest_ptr,\n    x_ptr,\n    down_bias_ptr,\n    add_ptr,\n    left_high_tiles,\n    left_low_tiles,\n    right_high_tiles,\n    right_low_tiles,\n):\n    BLOCK_M: tl.constexpr = 128\n    BLOCK_N: tl.constexpr = 128\n    BLOCK_K: tl.constexpr = 64\n    program = tl.program_id(0)\n    tile_m, tile_n = ok_tile_of(program % 512, 64, 8)\n    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]\n    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]\n    k_begin: tl.constexpr = 0\n    k_end: tl.constexpr = 4096\n    left_scale = tl.load(gelu_scale_ptr + m)\n    left_smallest = tl.load(gelu_smallest_ptr + m)\n    right_scale = tl.load(down_weight_scale_ptr + n)\n    right_smallest = tl.load(down_weight_smallest_ptr + n)\n    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)\n    # Tensor cores truncate their running sum, so it is emptied after every chunk.\n    for chunk in tl.range(k_begin, k_end, 512):\n        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)\n        for within in range(0, 512, BLOCK_K):\n            k = chunk + within\n            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])\n            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])\n            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T\n            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T\n            chunk_sum = tl.dot(left_low, right_high, chunk_sum)\n            chunk_sum = tl.dot(left_high, right_low, chunk_sum)\n            chunk_sum = tl.dot(left_high, right_high, chunk_sum)\n        product += chunk_sum\n    failed = ok_split_failed(product, left_smallest, right_smallest, 262144.0)\n    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)\n    if failed:  # infinities, or values too far apart for fp16: use fp32''s range\n        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)\n        for k in tl.range(k_begin, k_end, 16, num_stages=1):\n            left_k = k + tl.arange(0, 16)[None, :]\n            left = tl.load(gelu_saved_ptr + (m * 4096 + left_k))\n            right_k = k + tl.arange(0, 16)[:, None]\n            right = tl.load(down_weight_ptr + (n * 4096 + right_k))\n            product = tl.dot(left, right, product, input_precision=\"tf32x3\")\n    x_0 = tl.load(x_ptr + (m * 1024 + n))\n    down_bias_1 = tl.load(down_bias_ptr + n)\n    add_2 = product + down_bias_1\n    add_3 = x_0 + add_2\n    tl.store(add_ptr + (m * 1024 + n), add_3)\n\n\ndef launch_linear_add(\n    device,\n    gelu_saved,\n    gelu_high,\n    gelu_low,\n    gelu_scale,\n    gelu_smallest,\n    down_weight,\n    down_weight_high,\n    down_weight_low,\n    down_weight_scale,\n    down_weight_smallest,\n    x,\n    down_bias,\n):\n    add = torch.empty_strided((8192, 1024), (1024, 1), dtype=torch.float32, device=device)\n    linear_add_kernel[(512,)](\n        gelu_saved,\n        gelu_scale,\n        gelu_smallest,\n        down_weight,\n        down_weight_scale,\n        down_weight_smallest,\n        x,\n        down_bias,\n        add,\n        ok_descriptor(gelu_high, (8192, 4096), (4096, 1), (128, 64)),\n        ok_descriptor(gelu_low, (8192, 4096), (4096, 1), (128, 64)),\n        ok_descriptor(down_weight_high, (1024, 4096), (4096, 1), (128, 64)),\n        ok_descriptor(down_weight_low, (1024, 4096), (4096, 1), (128, 64)),\n        num_warps=8,\n        num_stages=3,\n        enable_fp_fusion=False,\n    )\n    return add\n\n\ndef ok_run(self, device, x, norm_weight, norm_bias, up_weight, up_bias, down_weight, down_bias):\n    layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest = launch_layer_norm_linear(\n        device,\n        x,\n        norm_weight,\n        norm_bias,\n    )\n    up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest = launch_prepare_up_weight(\n        device,\n        up_weight,\n    )\n    gelu_saved = launch_layer_norm_linear_gelu(\n        device,\n        x,\n        layer_norm_mean,\n        layer_norm_saved,\n        norm_weight,\n        norm_bias,\n        layer_norm_high,\n        layer_norm_low,\n        layer_norm_scale,\n        layer_norm_smallest,\n        up_weight,\n        up_weight_high,\n        up_weight_low,\n        up_weight_scale,\n        up_weight_smallest,\n        up_bias,\n    )\n    del layer_norm_high, layer_norm_low, layer_norm_mean, layer_norm_saved, layer_norm_scale, layer_norm_smallest, up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest\n    gelu_high, gelu_low, gelu_scale, gelu_smallest = launch_prepare_gelu(device, gelu_saved)\n    down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest = launch_prepare_down_weight(\n        device,\n        down_weight,\n    )\n    add = launch_linear_add(\n        device,\n        gelu_saved,\n        gelu_high,\n        gelu_low,\n        gelu_scale,\n        gelu_smallest,\n        down_weight,\n        down_weight_high,\n        down_weight_low,\n        down_weight_scale,\n        down_weight_smallest,\n        x,\n        down_bias,\n    )\n    del down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest, gelu_high, gelu_low, gelu_saved, gelu_scale, gelu_smallest\n    return add\n\n\n# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.\nOK_BUILT_FOR = (\n    (\"x\", torch.float32, (8192, 1024), (1024, 1), False),\n    (\"norm_weight\", torch.float32, (1024,), (1,), False),\n    (\"norm_bias\", torch.float32, (1024,), (1,), False),\n    (\"up_weight\", torch.float32, (4096, 1024), (1024, 1), False),\n    (\"up_bias\", torch.float32, (4096,), (1,), False),\n    (\"down_weight\", torch.float32, (1024, 4096), (4096, 1), False),\n    (\"down_bias\", torch.float32, (1024,), (1,), False),\n)\n\n\nclass ModelNew(Model):\n    \"\"\"`Model`, run by the kernels above whenever a call is one they were built for.\"\"\"\n\n    def forward(self, x):\n        ok_reason = \"its mode, settings or arguments differ from those it was built for\"\n        if matches_trace(self, x):\n            ok_tensors = (\n                x,\n                self.norm.weight,\n                self.norm.bias,\n                self.up.weight,\n                self.up.bias,\n                self.down.weight,\n                self.down.bias,\n            )\n            ok_device = getattr(ok_tensors[0], \"device\", None)\n            ok_reason = ok_obstacle(ok_tensors, ok_device)\n            if ok_reason is None:\n                with torch.cuda.device(ok_device.index if ok_device.type == \"cuda\" else -1):\n                    return ok_run(self, ok_device, *ok_tensors)\n        ok_warn(ok_reason)\n        return super().forward(x)\n"');
CREATE TABLE skills(
    id TEXT PRIMARY KEY, subject TEXT NOT NULL, updated_at TEXT NOT NULL, value TEXT NOT NULL);
INSERT INTO "skills" VALUES('a75d998523','reduction kernel, float32, contiguous','2026-12-25T16:42:30Z','{"id":"a75d998523","kind":"schedule","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"reduction kernel, float32, contiguous","operators":[],"sizes":{"columns":200704.0,"expressions":30.0,"passes":2.0,"rows":256.0}},"approach":"Start with block_cols=16384, block_rows=1, splits=1, warps=32.","template":"block_cols=16384, block_rows=1, splits=1, warps=32","choices":[{"schedule":{"block_cols":16384,"block_rows":1,"splits":1,"warps":32},"slowdown":1.0},{"schedule":{"block_cols":8192,"block_rows":1,"splits":2,"warps":32},"slowdown":1.063312669799224},{"schedule":{"block_cols":2048,"block_rows":1,"splits":17,"warps":4},"slowdown":1.4719051185996446},{"schedule":{"block_cols":4096,"block_rows":1,"splits":9,"warps":16},"slowdown":4.708535927151934},{"schedule":{"block_cols":2048,"block_rows":1,"splits":49,"warps":8},"slowdown":6.296664948975734}],"author":"compiler","evidence":[{"problem":"batch_norm_relu","time_ms":0.28303998708724976,"baseline_ms":0.3009600043296814,"at":"2026-12-25T16:42:30Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('5b4a72c1c5','graph without a matmul, float32, precision default','2026-12-25T16:42:30Z','{"id":"5b4a72c1c5","kind":"strategy","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"graph without a matmul, float32, precision default","operators":["aten._native_batch_norm_legit_functional","aten.add","aten.relu"],"sizes":{"bytes":616568848.0,"other_work":1.5833312438126943}},"approach":"Start with fused kernels.","template":"fused kernels","choices":[{"strategy":"fused kernels","slowdown":1.0},{"strategy":"PyTorch alone","slowdown":2.093823353321115}],"author":"compiler","evidence":[{"problem":"batch_norm_relu","time_ms":0.2864959870930761,"baseline_ms":0.5998719884082675,"at":"2026-12-25T16:42:30Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('be4a399bf7','reduction kernel, bfloat16, contiguous','2026-12-25T16:42:58Z','{"id":"be4a399bf7","kind":"schedule","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"reduction kernel, bfloat16, contiguous","operators":[],"sizes":{"columns":4096.0,"expressions":14.0,"passes":2.0,"rows":16384.0}},"approach":"Start with block_cols=4096, block_rows=1, splits=1, warps=8.","template":"block_cols=4096, block_rows=1, splits=1, warps=8","choices":[{"schedule":{"block_cols":4096,"block_rows":1,"splits":1,"warps":8},"slowdown":1.0},{"schedule":{"block_cols":4096,"block_rows":1,"splits":1,"warps":4},"slowdown":1.0051409304393157},{"schedule":{"block_cols":4096,"block_rows":1,"splits":1,"warps":16},"slowdown":1.0067364456942427}],"author":"compiler","evidence":[{"problem":"residual_rms_norm","time_ms":0.18051199615001678,"baseline_ms":0.18143999576568606,"at":"2026-12-25T16:42:58Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('4529de2484','graph without a matmul, bfloat16, precision default','2026-12-25T16:42:58Z','{"id":"4529de2484","kind":"strategy","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"graph without a matmul, bfloat16, precision default","operators":["aten._to_copy","aten.add","aten.mean","aten.mul","aten.pow","aten.rsqrt"],"sizes":{"bytes":536879104.0,"other_work":1.8750476829882357}},"approach":"Start with fused kernels.","template":"fused kernels","choices":[{"strategy":"fused kernels","slowdown":1.0},{"strategy":"PyTorch alone","slowdown":6.473852277961656}],"author":"compiler","evidence":[{"problem":"residual_rms_norm","time_ms":0.18051199615001678,"baseline_ms":1.168607997475192,"at":"2026-12-25T16:42:58Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('033db856f8','graph without a matmul, float32, precision default','2026-12-25T16:43:04Z','{"id":"033db856f8","kind":"strategy","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"graph without a matmul, float32, precision default","operators":["aten.gelu","aten.layer_norm"],"sizes":{"bytes":536887296.0,"other_work":2.250083920778785}},"approach":"Start with fused kernels.","template":"fused kernels","choices":[{"strategy":"fused kernels","slowdown":1.0},{"strategy":"PyTorch alone","slowdown":2.0904812531549446}],"author":"compiler","evidence":[{"problem":"layer_norm_gelu","time_ms":0.18355199694633484,"baseline_ms":0.3837120085954666,"at":"2026-12-25T16:43:04Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('80d1d82602','pointwise kernel, float32','2026-12-25T16:43:29Z','{"id":"80d1d82602","kind":"schedule","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"pointwise kernel, float32","operators":[],"sizes":{"columns":67108864.0,"expressions":5.0,"rows":1.0}},"approach":"Start with block_cols=512, block_rows=1, columns=0, warps=4.","template":"block_cols=512, block_rows=1, columns=0, warps=4","choices":[{"schedule":{"block_cols":512,"block_rows":1,"columns":0,"warps":4},"slowdown":1.0},{"schedule":{"block_cols":1024,"block_rows":1,"columns":0,"warps":4},"slowdown":1.0061056097331187},{"schedule":{"block_cols":4096,"block_rows":1,"columns":0,"warps":8},"slowdown":1.0111337261322795}],"author":"compiler","evidence":[{"problem":"swiglu","time_ms":0.2672959864139557,"baseline_ms":0.26892799139022827,"at":"2026-12-25T16:43:29Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('c1e276558f','reduction kernel, bool, contiguous','2026-12-25T16:43:41Z','{"id":"c1e276558f","kind":"schedule","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"reduction kernel, bool, contiguous","operators":[],"sizes":{"columns":1024.0,"expressions":15.0,"passes":2.0,"rows":131072.0}},"approach":"Start with block_cols=1024, block_rows=1, splits=1, warps=4.","template":"block_cols=1024, block_rows=1, splits=1, warps=4","choices":[{"schedule":{"block_cols":1024,"block_rows":1,"splits":1,"warps":4},"slowdown":1.0},{"schedule":{"block_cols":1024,"block_rows":2,"splits":1,"warps":4},"slowdown":1.002331061888115},{"schedule":{"block_cols":1024,"block_rows":4,"splits":1,"warps":4},"slowdown":1.002689680371153}],"author":"compiler","evidence":[{"problem":"masked_softmax","time_ms":0.3569279909133911,"baseline_ms":0.35776001214981074,"at":"2026-12-25T16:43:41Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('4fbff395a4','graph without a matmul, float32, precision default','2026-12-25T16:43:41Z','{"id":"4fbff395a4","kind":"strategy","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"graph without a matmul, float32, precision default","operators":["aten.mul","aten.silu"],"sizes":{"bytes":805306368.0,"other_work":1.25}},"approach":"Start with fused kernels.","template":"fused kernels","choices":[{"strategy":"fused kernels","slowdown":1.0},{"strategy":"PyTorch alone","slowdown":1.9695918648361321}],"author":"compiler","evidence":[{"problem":"swiglu","time_ms":0.2672959864139557,"baseline_ms":0.5264640003442764,"at":"2026-12-25T16:43:29Z"}],"wins":2,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('734982ecbd','graph without a matmul, float32, precision default','2026-12-25T16:43:41Z','{"id":"734982ecbd","kind":"strategy","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"graph without a matmul, float32, precision default","operators":["aten.masked_fill","aten.mul","aten.softmax"],"sizes":{"bytes":1073750016.0,"other_work":1.3749971389988784}},"approach":"Start with fused kernels.","template":"fused kernels","choices":[{"strategy":"fused kernels","slowdown":1.0},{"strategy":"PyTorch alone","slowdown":4.32347153379163}],"author":"compiler","evidence":[{"problem":"masked_softmax","time_ms":0.3569279909133911,"baseline_ms":1.5431680083274841,"at":"2026-12-25T16:43:41Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('a0396a5338','graph without a matmul, float32, precision default','2026-12-25T16:44:04Z','{"id":"a0396a5338","kind":"code","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"graph without a matmul, float32, precision default","operators":["aten.add","aten.mean","aten.mul","aten.rsqrt","aten.square"],"sizes":{"bytes":134221824.0,"other_work":1.5002288748512314}},"approach":"Give each row to a warp, not to a thread.","template":"--- a/rms_norm.cu\n+++ b/rms_norm.cu\n@@ -1,12 +1,14 @@\n-// A thread normalizes one row.\n+// A warp normalizes one row.\n __global__ void rms_norm(const float* x, const float* gain, float* y, int rows, int columns) {\n-  const long long row = blockIdx.x * blockDim.x + threadIdx.x;\n+  const long long row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;\n+  const int lane = threadIdx.x % 32;\n   if (row >= rows) return;\n   x += row * columns;\n   y += row * columns;\n \n   float squares = 0;\n-  for (int i = 0; i < columns; ++i) squares += x[i] * x[i];\n+  for (int i = lane; i < columns; i += 32) squares += x[i] * x[i];\n+  for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0u, squares, lanes);\n   const float scale = rsqrtf(squares / columns + 1e-6f);\n-  for (int i = 0; i < columns; ++i) y[i] = x[i] * scale * gain[i];\n+  for (int i = lane; i < columns; i += 32) y[i] = x[i] * scale * gain[i];\n }\n--- a/rms_norm.toml\n+++ b/rms_norm.toml\n@@ -1,6 +1,6 @@\n version = 1\n entry = \"rms_norm\"\n-grid = [\"cdiv(rows, 256)\"]\n+grid = [\"cdiv(rows, 8)\"]\n block = [256]\n arguments = [\n   { name = \"x\", dtype = \"float32\", shape = [\"rows\", \"columns\"] },\n","choices":[],"author":"Model-written, from the code alone, before any version was timed","evidence":[{"problem":"reference","time_ms":0.07657600194215775,"baseline_ms":0.5129440128803253,"at":"2026-12-25T16:44:04Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('03301accf2','graph without a matmul, float32, precision default','2026-12-25T16:44:26Z','{"id":"03301accf2","kind":"code","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"graph without a matmul, float32, precision default","operators":["aten.add","aten.mean","aten.mul","aten.rsqrt","aten.square"],"sizes":{"bytes":134221824.0,"other_work":1.5002288748512314}},"approach":"Load and store four floats at once.","template":"--- a/rms_norm.cu\n+++ b/rms_norm.cu\n@@ -1,14 +1,20 @@\n-// A warp normalizes one row.\n-__global__ void rms_norm(const float* x, const float* gain, float* y, int rows, int columns) {\n+// A warp normalizes one row, four values to an access.\n+__global__ void rms_norm(const float4* x, const float4* gain, float4* y, int rows, int columns) {\n   const long long row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;\n-  const int lane = threadIdx.x % 32;\n+  const int lane = threadIdx.x % 32, quads = columns / 4;\n   if (row >= rows) return;\n-  x += row * columns;\n-  y += row * columns;\n+  x += row * quads;\n+  y += row * quads;\n \n   float squares = 0;\n-  for (int i = lane; i < columns; i += 32) squares += x[i] * x[i];\n+  for (int i = lane; i < quads; i += 32) {\n+    const float4 v = x[i];\n+    squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;\n+  }\n   for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0u, squares, lanes);\n   const float scale = rsqrtf(squares / columns + 1e-6f);\n-  for (int i = lane; i < columns; i += 32) y[i] = x[i] * scale * gain[i];\n+  for (int i = lane; i < quads; i += 32) {\n+    const float4 v = x[i], g = gain[i];\n+    y[i] = make_float4(v.x * scale * g.x, v.y * scale * g.y, v.z * scale * g.z, v.w * scale * g.w);\n+  }\n }\n--- a/rms_norm.toml\n+++ b/rms_norm.toml\n@@ -2,6 +2,7 @@\n entry = \"rms_norm\"\n grid = [\"cdiv(rows, 8)\"]\n block = [256]\n+requires = [\"columns % 4 == 0\"]\n arguments = [\n   { name = \"x\", dtype = \"float32\", shape = [\"rows\", \"columns\"] },\n   { name = \"gain\", dtype = \"float32\", shape = [\"columns\"] },\n","choices":[],"author":"Model-written, from the code alone, before any version was timed","evidence":[{"problem":"reference","time_ms":0.06780800223350525,"baseline_ms":0.07657600194215775,"at":"2026-12-25T16:44:26Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('a36c78e521','graph without a matmul, float32, precision default','2026-12-25T17:42:10Z','{"id":"a36c78e521","kind":"code","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"graph without a matmul, float32, precision default","operators":["aten.add","aten.mean","aten.mul","aten.rsqrt","aten.square"],"sizes":{"bytes":134221824.0,"other_work":1.5002288748512314}},"approach":"Hold the row in registers between the two passes.","template":"--- a/rms_norm.cu\n+++ b/rms_norm.cu\n@@ -1,4 +1,4 @@\n-// A warp normalizes one row, four values to an access.\n+// A warp normalizes one row, four values to an access, and holds the row in registers meanwhile.\n __global__ void rms_norm(const float4* x, const float4* gain, float4* y, int rows, int columns) {\n   const long long row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;\n   const int lane = threadIdx.x % 32, quads = columns / 4;\n@@ -6,15 +6,22 @@\n   x += row * quads;\n   y += row * quads;\n \n+  constexpr int kHeld = 8;  // by each lane, so up to 1024 columns\n+  float4 held[kHeld];\n   float squares = 0;\n-  for (int i = lane; i < quads; i += 32) {\n-    const float4 v = x[i];\n+#pragma unroll\n+  for (int k = 0; k < kHeld; ++k) {\n+    const int i = lane + 32 * k;\n+    const float4 v = held[k] = i < quads ? x[i] : make_float4(0, 0, 0, 0);\n     squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;\n   }\n   for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0u, squares, lanes);\n   const float scale = rsqrtf(squares / columns + 1e-6f);\n-  for (int i = lane; i < quads; i += 32) {\n-    const float4 v = x[i], g = gain[i];\n+#pragma unroll\n+  for (int k = 0; k < kHeld; ++k) {\n+    const int i = lane + 32 * k;\n+    if (i >= quads) break;\n+    const float4 v = held[k], g = gain[i];\n     y[i] = make_float4(v.x * scale * g.x, v.y * scale * g.y, v.z * scale * g.z, v.w * scale * g.w);\n   }\n }\n--- a/rms_norm.toml\n+++ b/rms_norm.toml\n@@ -2,7 +2,7 @@\n entry = \"rms_norm\"\n grid = [\"cdiv(rows, 8)\"]\n block = [256]\n-requires = [\"columns % 4 == 0\"]\n+requires = [\"columns % 4 == 0\", \"columns <= 1024\"]\n arguments = [\n   { name = \"x\", dtype = \"float32\", shape = [\"rows\", \"columns\"] },\n   { name = \"gain\", dtype = \"float32\", shape = [\"columns\"] },\n","choices":[],"author":"Model-written, from the code alone, before any version was timed","evidence":[{"problem":"reference","time_ms":0.04927999898791313,"baseline_ms":0.06780800223350525,"at":"2026-12-25T17:42:10Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('7b9dd8c93f','reduction kernel, float32, contiguous','2026-12-25T17:42:25Z','{"id":"7b9dd8c93f","kind":"schedule","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"reduction kernel, float32, contiguous","operators":[],"sizes":{"columns":1024.0,"expressions":30.0,"passes":3.0,"rows":8192.0}},"approach":"Start with block_cols=1024, block_rows=1, meet=0, registers=0, splits=1, spread=0, strip=1, unroll=1, warps=4.","template":"block_cols=1024, block_rows=1, meet=0, registers=0, splits=1, spread=0, strip=1, unroll=1, warps=4","choices":[{"schedule":{"block_cols":1024,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4},"slowdown":1.0},{"schedule":{"block_cols":1024,"block_rows":2,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4},"slowdown":1.0187638118720632},{"schedule":{"block_cols":1024,"block_rows":4,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4},"slowdown":1.0518763908242366}],"author":"compiler","evidence":[{"problem":"feed_forward","time_ms":0.028991999104619026,"baseline_ms":0.029535999521613125,"at":"2026-12-25T17:42:25Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('36a06a7f1c','reduction kernel, float32, contiguous','2026-12-25T17:42:25Z','{"id":"36a06a7f1c","kind":"schedule","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"reduction kernel, float32, contiguous","operators":[],"sizes":{"columns":1024.0,"expressions":17.0,"passes":2.0,"rows":4096.0}},"approach":"Start with block_cols=1024, block_rows=4, meet=0, registers=0, splits=1, spread=0, strip=1, unroll=1, warps=4.","template":"block_cols=1024, block_rows=4, meet=0, registers=0, splits=1, spread=0, strip=1, unroll=1, warps=4","choices":[{"schedule":{"block_cols":1024,"block_rows":4,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4},"slowdown":1.0},{"schedule":{"block_cols":1024,"block_rows":2,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4},"slowdown":1.0243362749235347},{"schedule":{"block_cols":1024,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4},"slowdown":1.0730088247706044}],"author":"compiler","evidence":[{"problem":"feed_forward","time_ms":0.0144640002399683,"baseline_ms":0.01481600012630224,"at":"2026-12-25T17:42:25Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('d93e86f7c3','matmul kernel, fp16x3, both split ahead','2026-12-25T17:42:25Z','{"id":"d93e86f7c3","kind":"schedule","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"matmul kernel, fp16x3, both split ahead","operators":[],"sizes":{"batch":1.0,"expressions":27.0,"k":1024.0,"m":8192.0,"n":4096.0}},"approach":"Start with block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1, stages=3, swap=0, tma=1, warps=8.","template":"block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1, stages=3, swap=0, tma=1, warps=8","choices":[{"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8},"slowdown":1.0},{"schedule":{"block_k":32,"block_m":64,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":4,"swap":0,"tma":1,"warps":4},"slowdown":1.1192035867718162}],"author":"compiler","evidence":[{"problem":"feed_forward","time_ms":0.3712640106678009,"baseline_ms":0.4155200123786926,"at":"2026-12-25T17:42:25Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('af053a5ba8','reduction kernel, float32, contiguous','2026-12-25T17:42:25Z','{"id":"af053a5ba8","kind":"schedule","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"reduction kernel, float32, contiguous","operators":[],"sizes":{"columns":2048.0,"expressions":22.0,"passes":2.0,"rows":32768.0}},"approach":"Start with block_cols=2048, block_rows=1, splits=1, warps=8.","template":"block_cols=2048, block_rows=1, splits=1, warps=8","choices":[{"schedule":{"block_cols":2048,"block_rows":1,"splits":1,"warps":8},"slowdown":1.0},{"schedule":{"block_cols":2048,"block_rows":1,"splits":1,"warps":4},"slowdown":1.000523057134595},{"schedule":{"block_cols":2048,"block_rows":2,"splits":1,"warps":4},"slowdown":1.0062761985217366}],"author":"compiler","evidence":[{"problem":"layer_norm_gelu","time_ms":0.18355199694633484,"baseline_ms":0.1836480051279068,"at":"2026-12-25T16:43:04Z"}],"wins":3,"losses":1,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('d55e85fe5e','reduction kernel, float32, contiguous','2026-12-25T17:42:25Z','{"id":"d55e85fe5e","kind":"schedule","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"reduction kernel, float32, contiguous","operators":[],"sizes":{"columns":4096.0,"expressions":17.0,"passes":2.0,"rows":8192.0}},"approach":"Start with block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0, strip=1, unroll=1, warps=4.","template":"block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0, strip=1, unroll=1, warps=4","choices":[{"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4},"slowdown":1.0},{"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":16},"slowdown":1.0050779374600178},{"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":8},"slowdown":1.011244106923059}],"author":"compiler","evidence":[{"problem":"feed_forward","time_ms":0.08822400122880936,"baseline_ms":0.08867199718952179,"at":"2026-12-25T17:42:25Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('a3027d8fac','reduction kernel, float32, contiguous','2026-12-25T17:42:25Z','{"id":"a3027d8fac","kind":"schedule","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"reduction kernel, float32, contiguous","operators":[],"sizes":{"columns":4096.0,"expressions":17.0,"passes":2.0,"rows":1024.0}},"approach":"Start with block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0, strip=1, unroll=1, warps=4.","template":"block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0, strip=1, unroll=1, warps=4","choices":[{"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":4},"slowdown":1.0},{"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":8},"slowdown":1.0339366474124851},{"schedule":{"block_cols":4096,"block_rows":1,"meet":0,"registers":0,"splits":1,"spread":0,"strip":1,"unroll":1,"warps":16},"slowdown":1.083710454017132}],"author":"compiler","evidence":[{"problem":"feed_forward","time_ms":0.01414399966597557,"baseline_ms":0.014623999595642092,"at":"2026-12-25T17:42:25Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('9687f35a14','matmul kernel, fp16x3, both split ahead','2026-12-25T17:42:25Z','{"id":"9687f35a14","kind":"schedule","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"matmul kernel, fp16x3, both split ahead","operators":[],"sizes":{"batch":1.0,"expressions":15.0,"k":4096.0,"m":8192.0,"n":1024.0}},"approach":"Start with block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1, stages=3, swap=0, tma=1, warps=8.","template":"block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1, stages=3, swap=0, tma=1, warps=8","choices":[{"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8},"slowdown":1.0},{"schedule":{"block_k":32,"block_m":64,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":4,"swap":0,"tma":1,"warps":4},"slowdown":1.248064132404716}],"author":"compiler","evidence":[{"problem":"feed_forward","time_ms":0.34300801157951355,"baseline_ms":0.42809599637985235,"at":"2026-12-25T17:42:25Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('dce7687e9b','matmul kernel, fp16x3, one split ahead','2026-12-25T17:42:25Z','{"id":"dce7687e9b","kind":"schedule","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"matmul kernel, fp16x3, one split ahead","operators":[],"sizes":{"batch":1.0,"expressions":11.0,"k":4096.0,"m":8192.0,"n":1024.0}},"approach":"Start with block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1, stages=3, swap=0, tma=1, warps=8.","template":"block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1, stages=3, swap=0, tma=1, warps=8","choices":[{"schedule":{"block_k":64,"block_m":128,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":3,"swap":0,"tma":1,"warps":8},"slowdown":1.0},{"schedule":{"block_k":32,"block_m":64,"block_n":128,"chunk":512,"registers":0,"splits":1,"stages":4,"swap":0,"tma":1,"warps":4},"slowdown":1.1086493568162448}],"author":"compiler","evidence":[{"problem":"feed_forward","time_ms":0.43619200587272644,"baseline_ms":0.48358398675918585,"at":"2026-12-25T17:42:25Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
INSERT INTO "skills" VALUES('077aaecac0','graph with a matmul, float32, precision default','2026-12-25T17:42:25Z','{"id":"077aaecac0","kind":"strategy","warning":false,"trigger":{"gpu":"NVIDIA H100 80GB HBM3","subject":"graph with a matmul, float32, precision default","operators":["aten.add","aten.gelu","aten.layer_norm","aten.linear"],"sizes":{"bytes":100691968.0,"k":2048.0,"m":8192.0,"n":4096.0,"other_work":7.50048828125}},"approach":"Start with matmul by split.","template":"matmul by split","choices":[{"strategy":"matmul by split","slowdown":1.0},{"strategy":"matmul by split_left_inline","slowdown":1.004278573732425},{"strategy":"matmul by PyTorch","slowdown":3.337934294584239},{"strategy":"PyTorch alone","slowdown":3.3466775385066687}],"author":"compiler","evidence":[{"problem":"feed_forward","time_ms":0.8600960224866867,"baseline_ms":0.8637760067358614,"at":"2026-12-25T17:42:25Z"}],"wins":1,"losses":0,"losses_in_a_row":0}');
CREATE TABLE sources(hash TEXT PRIMARY KEY, text TEXT NOT NULL);
INSERT INTO "sources" VALUES('9b13f04b42ded3ffc270eeaabf8c0244','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, x, skip):
        return torch.relu(self.norm(x) + skip)


def matches_trace(self, x, skip):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and isinstance(skip, torch.Tensor)
            and type(batchnorm2d := self.norm) is torch.nn.BatchNorm2d
            and not (batchnorm2d._forward_pre_hooks or batchnorm2d._forward_hooks)
            and isinstance(batchnorm2d.weight, torch.Tensor)
            and isinstance(batchnorm2d.bias, torch.Tensor)
            and isinstance(batchnorm2d.running_mean, torch.Tensor)
            and isinstance(batchnorm2d.running_var, torch.Tensor)
            and isinstance(batchnorm2d.num_batches_tracked, torch.Tensor)
            and batchnorm2d.training is True
            and type(batchnorm2d.eps) is float and batchnorm2d.eps == 1e-05
            and type(batchnorm2d.momentum) is float and batchnorm2d.momentum == 0.1
            and batchnorm2d.track_running_stats is True
            and ''_check_input_dim'' not in batchnorm2d.__dict__
            and ''forward'' not in batchnorm2d.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


@triton.jit
def ok_update_moments(count, mean, deviations, x, present):
    """One step of Welford''s method."""
    delta = (x - mean) * present
    count += present
    mean += delta / tl.maximum(count, 1.0)
    return count, mean, deviations + delta * (x - mean)


@triton.jit
def ok_fold_moments(count, mean, deviations):
    total = tl.sum(count, 1, keep_dims=True)
    centre = tl.sum(count * mean, 1, keep_dims=True) / tl.maximum(total, 1.0)
    apart = mean - centre
    return total, centre, tl.sum(deviations + count * apart * apart, 1, keep_dims=True)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Pointwise over 1 elements.
# Computes add.
# Schedule: block_cols=1, block_rows=1, columns=0, warps=4.
@triton.jit
def add_kernel(norm_num_batches_tracked_ptr, add_ptr):
    BLOCK: tl.constexpr = 1
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    norm_num_batches_tracked_0 = tl.load(norm_num_batches_tracked_ptr)
    add_1 = norm_num_batches_tracked_0 + 1
    tl.store(add_ptr + index, add_1)


def launch_add(device, norm_num_batches_tracked):
    add = torch.empty_strided((), (), dtype=torch.int64, device=device)
    add_kernel[(1,)](norm_num_batches_tracked, add, num_warps=4, enable_fp_fusion=False)
    return add


# Reduction of 256 rows of 200704.
# Computes native_batch_norm_legit_functional, add_1, relu.
# Schedule: block_cols=4096, block_rows=1, splits=9, warps=16.
@triton.jit
def native_batch_norm_legit_functional_add_relu_pass1_kernel(
    x_ptr,
    ok_count_r0_ptr,
    ok_mean_r0_ptr,
    ok_deviations_r0_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    program = tl.program_id(0)
    part = program % 9
    row = program // 9 * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    count_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    mean_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    deviations_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    for step in range(6):
        col = (part * 6 + step) * BLOCK_COLS + tl.arange(0, BLOCK_COLS)[None, :]
        col_mask = col < 200704
        x_0 = tl.load(x_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), col_mask, other=0)
        count_r0_element = tl.where(col_mask, x_0, 0)
        count_r0, mean_r0, deviations_r0 = ok_update_moments(count_r0, mean_r0, deviations_r0, count_r0_element, col_mask.to(tl.float32))
    count_r0, mean_r0, deviations_r0 = ok_fold_moments(count_r0, mean_r0, deviations_r0)
    tl.store(ok_count_r0_ptr + (row * 9 + part), count_r0)
    tl.store(ok_mean_r0_ptr + (row * 9 + part), mean_r0)
    tl.store(ok_deviations_r0_ptr + (row * 9 + part), deviations_r0)


@triton.jit
def native_batch_norm_legit_functional_add_relu_finish_kernel(
    x_ptr,
    norm_running_mean_ptr,
    native_batch_norm_legit_functional_3_ptr,
    norm_running_var_ptr,
    native_batch_norm_legit_functional_4_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    skip_ptr,
    relu_ptr,
    ok_count_r0_ptr,
    ok_mean_r0_ptr,
    ok_deviations_r0_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    program = 2303 - tl.program_id(0)
    part = program % 9
    row = program // 9 * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    parts = tl.arange(0, 16)[None, :]
    parts_mask = parts < 9
    count_r0 = tl.load(ok_count_r0_ptr + (row * 9 + parts), parts_mask, other=0)
    mean_r0 = tl.load(ok_mean_r0_ptr + (row * 9 + parts), parts_mask, other=0)
    deviations_r0 = tl.load(ok_deviations_r0_ptr + (row * 9 + parts), parts_mask, other=0)
    count_r0, mean_r0, deviations_r0 = ok_fold_moments(count_r0, mean_r0, deviations_r0)
    mul_0 = mean_r0 * 0.1
    norm_running_mean_1 = tl.load(norm_running_mean_ptr + row)
    mul_2 = norm_running_mean_1 * 0.9
    add_3 = mul_0 + mul_2
    tl.store(native_batch_norm_legit_functional_3_ptr + row, add_3, (part == 0))
    mul_4 = deviations_r0 * 4.982461734693877e-06
    mul_5 = mul_4 * 1.0000049824865598
    mul_6 = mul_5 * 0.1
    norm_running_var_7 = tl.load(norm_running_var_ptr + row)
    mul_8 = norm_running_var_7 * 0.9
    add_9 = mul_6 + mul_8
    tl.store(native_batch_norm_legit_functional_4_ptr + row, add_9, (part == 0))
    add_10 = mul_4 + 1e-05
    rsqrt_11 = tl.rsqrt(add_10)
    norm_weight_12 = tl.load(norm_weight_ptr + row)
    norm_bias_13 = tl.load(norm_bias_ptr + row)
    for step in range(6):
        col = (part * 6 + 5 - step) * BLOCK_COLS + tl.arange(0, BLOCK_COLS)[None, :]
        col_mask = col < 200704
        x_14 = tl.load(x_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), col_mask, other=0)
        sub_15 = x_14 - mean_r0
        mul_16 = sub_15 * rsqrt_11
        mul_17 = mul_16 * norm_weight_12
        add_18 = mul_17 + norm_bias_13
        skip_19 = tl.load(skip_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), col_mask, other=0)
        add_20 = add_18 + skip_19
        maximum_21 = tl.maximum(add_20, 0.0, tl.PropagateNan.ALL)
        tl.store(relu_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), maximum_21, col_mask)


def launch_native_batch_norm_legit_functional_add_relu(
    device,
    x,
    norm_running_mean,
    norm_running_var,
    norm_weight,
    norm_bias,
    skip,
):
    native_batch_norm_legit_functional_3 = torch.empty_strided(
        (256,),
        (1,),
        dtype=torch.float32,
        device=device,
    )
    native_batch_norm_legit_functional_4 = torch.empty_strided(
        (256,),
        (1,),
        dtype=torch.float32,
        device=device,
    )
    relu = torch.empty_strided(
        (64, 256, 56, 56),
        (802816, 3136, 56, 1),
        dtype=torch.float32,
        device=device,
    )
    ok_count_r0 = torch.empty_strided((2304,), (1,), dtype=torch.float32, device=device)
    ok_mean_r0 = torch.empty_strided((2304,), (1,), dtype=torch.float32, device=device)
    ok_deviations_r0 = torch.empty_strided((2304,), (1,), dtype=torch.float32, device=device)
    native_batch_norm_legit_functional_add_relu_pass1_kernel[(2304,)](
        x,
        ok_count_r0,
        ok_mean_r0,
        ok_deviations_r0,
        num_warps=16,
        enable_fp_fusion=False,
    )
    native_batch_norm_legit_functional_add_relu_finish_kernel[(2304,)](
        x,
        norm_running_mean,
        native_batch_norm_legit_functional_3,
        norm_running_var,
        native_batch_norm_legit_functional_4,
        norm_weight,
        norm_bias,
        skip,
        relu,
        ok_count_r0,
        ok_mean_r0,
        ok_deviations_r0,
        num_warps=16,
        enable_fp_fusion=False,
    )
    return native_batch_norm_legit_functional_3, native_batch_norm_legit_functional_4, relu


def ok_run(
    self,
    device,
    x,
    skip,
    norm_weight,
    norm_bias,
    norm_running_mean,
    norm_running_var,
    norm_num_batches_tracked,
):
    add = launch_add(device, norm_num_batches_tracked)
    native_batch_norm_legit_functional_3, native_batch_norm_legit_functional_4, relu = launch_native_batch_norm_legit_functional_add_relu(
        device,
        x,
        norm_running_mean,
        norm_running_var,
        norm_weight,
        norm_bias,
        skip,
    )
    norm_running_mean.copy_(native_batch_norm_legit_functional_3)
    norm_running_var.copy_(native_batch_norm_legit_functional_4)
    norm_num_batches_tracked.copy_(add)
    return relu


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (64, 256, 56, 56), (802816, 3136, 56, 1), False),
    ("skip", torch.float32, (64, 256, 56, 56), (802816, 3136, 56, 1), False),
    ("norm_weight", torch.float32, (256,), (1,), False),
    ("norm_bias", torch.float32, (256,), (1,), False),
    ("norm_running_mean", torch.float32, (256,), (1,), False),
    ("norm_running_var", torch.float32, (256,), (1,), False),
    ("norm_num_batches_tracked", torch.int64, (), (), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x, skip):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x, skip):
            ok_tensors = (
                x,
                skip,
                self.norm.weight,
                self.norm.bias,
                self.norm.running_mean,
                self.norm.running_var,
                self.norm.num_batches_tracked,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x, skip)
');
INSERT INTO "sources" VALUES('ee3260d09d2008096964c54baaab3de2','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, x, skip):
        return torch.relu(self.norm(x) + skip)


def matches_trace(self, x, skip):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and isinstance(skip, torch.Tensor)
            and type(batchnorm2d := self.norm) is torch.nn.BatchNorm2d
            and not (batchnorm2d._forward_pre_hooks or batchnorm2d._forward_hooks)
            and isinstance(batchnorm2d.weight, torch.Tensor)
            and isinstance(batchnorm2d.bias, torch.Tensor)
            and isinstance(batchnorm2d.running_mean, torch.Tensor)
            and isinstance(batchnorm2d.running_var, torch.Tensor)
            and isinstance(batchnorm2d.num_batches_tracked, torch.Tensor)
            and batchnorm2d.training is True
            and type(batchnorm2d.eps) is float and batchnorm2d.eps == 1e-05
            and type(batchnorm2d.momentum) is float and batchnorm2d.momentum == 0.1
            and batchnorm2d.track_running_stats is True
            and ''_check_input_dim'' not in batchnorm2d.__dict__
            and ''forward'' not in batchnorm2d.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


@triton.jit
def ok_update_moments(count, mean, deviations, x, present):
    """One step of Welford''s method."""
    delta = (x - mean) * present
    count += present
    mean += delta / tl.maximum(count, 1.0)
    return count, mean, deviations + delta * (x - mean)


@triton.jit
def ok_fold_moments(count, mean, deviations):
    total = tl.sum(count, 1, keep_dims=True)
    centre = tl.sum(count * mean, 1, keep_dims=True) / tl.maximum(total, 1.0)
    apart = mean - centre
    return total, centre, tl.sum(deviations + count * apart * apart, 1, keep_dims=True)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Pointwise over 1 elements.
# Computes add.
# Schedule: block_cols=1, block_rows=1, columns=0, warps=4.
@triton.jit
def add_kernel(norm_num_batches_tracked_ptr, add_ptr):
    BLOCK: tl.constexpr = 1
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    norm_num_batches_tracked_0 = tl.load(norm_num_batches_tracked_ptr)
    add_1 = norm_num_batches_tracked_0 + 1
    tl.store(add_ptr + index, add_1)


def launch_add(device, norm_num_batches_tracked):
    add = torch.empty_strided((), (), dtype=torch.int64, device=device)
    add_kernel[(1,)](norm_num_batches_tracked, add, num_warps=4, enable_fp_fusion=False)
    return add


# Reduction of 256 rows of 200704.
# Computes native_batch_norm_legit_functional, add_1, relu.
# Schedule: block_cols=2048, block_rows=1, splits=17, warps=4.
@triton.jit
def native_batch_norm_legit_functional_add_relu_pass1_kernel(
    x_ptr,
    ok_count_r0_ptr,
    ok_mean_r0_ptr,
    ok_deviations_r0_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 2048
    program = tl.program_id(0)
    part = program % 17
    row = program // 17 * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    count_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    mean_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    deviations_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    for step in range(6):
        col = (part * 6 + step) * BLOCK_COLS + tl.arange(0, BLOCK_COLS)[None, :]
        col_mask = col < 200704
        x_0 = tl.load(x_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), col_mask, other=0)
        count_r0_element = tl.where(col_mask, x_0, 0)
        count_r0, mean_r0, deviations_r0 = ok_update_moments(count_r0, mean_r0, deviations_r0, count_r0_element, col_mask.to(tl.float32))
    count_r0, mean_r0, deviations_r0 = ok_fold_moments(count_r0, mean_r0, deviations_r0)
    tl.store(ok_count_r0_ptr + (row * 17 + part), count_r0)
    tl.store(ok_mean_r0_ptr + (row * 17 + part), mean_r0)
    tl.store(ok_deviations_r0_ptr + (row * 17 + part), deviations_r0)


@triton.jit
def native_batch_norm_legit_functional_add_relu_finish_kernel(
    x_ptr,
    norm_running_mean_ptr,
    native_batch_norm_legit_functional_3_ptr,
    norm_running_var_ptr,
    native_batch_norm_legit_functional_4_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    skip_ptr,
    relu_ptr,
    ok_count_r0_ptr,
    ok_mean_r0_ptr,
    ok_deviations_r0_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 2048
    program = 4351 - tl.program_id(0)
    part = program % 17
    row = program // 17 * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    parts = tl.arange(0, 32)[None, :]
    parts_mask = parts < 17
    count_r0 = tl.load(ok_count_r0_ptr + (row * 17 + parts), parts_mask, other=0)
    mean_r0 = tl.load(ok_mean_r0_ptr + (row * 17 + parts), parts_mask, other=0)
    deviations_r0 = tl.load(ok_deviations_r0_ptr + (row * 17 + parts), parts_mask, other=0)
    count_r0, mean_r0, deviations_r0 = ok_fold_moments(count_r0, mean_r0, deviations_r0)
    mul_0 = mean_r0 * 0.1
    norm_running_mean_1 = tl.load(norm_running_mean_ptr + row)
    mul_2 = norm_running_mean_1 * 0.9
    add_3 = mul_0 + mul_2
    tl.store(native_batch_norm_legit_functional_3_ptr + row, add_3, (part == 0))
    mul_4 = deviations_r0 * 4.982461734693877e-06
    mul_5 = mul_4 * 1.0000049824865598
    mul_6 = mul_5 * 0.1
    norm_running_var_7 = tl.load(norm_running_var_ptr + row)
    mul_8 = norm_running_var_7 * 0.9
    add_9 = mul_6 + mul_8
    tl.store(native_batch_norm_legit_functional_4_ptr + row, add_9, (part == 0))
    add_10 = mul_4 + 1e-05
    rsqrt_11 = tl.rsqrt(add_10)
    norm_weight_12 = tl.load(norm_weight_ptr + row)
    norm_bias_13 = tl.load(norm_bias_ptr + row)
    for step in range(6):
        col = (part * 6 + 5 - step) * BLOCK_COLS + tl.arange(0, BLOCK_COLS)[None, :]
        col_mask = col < 200704
        x_14 = tl.load(x_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), col_mask, other=0)
        sub_15 = x_14 - mean_r0
        mul_16 = sub_15 * rsqrt_11
        mul_17 = mul_16 * norm_weight_12
        add_18 = mul_17 + norm_bias_13
        skip_19 = tl.load(skip_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), col_mask, other=0)
        add_20 = add_18 + skip_19
        maximum_21 = tl.maximum(add_20, 0.0, tl.PropagateNan.ALL)
        tl.store(relu_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), maximum_21, col_mask)


def launch_native_batch_norm_legit_functional_add_relu(
    device,
    x,
    norm_running_mean,
    norm_running_var,
    norm_weight,
    norm_bias,
    skip,
):
    native_batch_norm_legit_functional_3 = torch.empty_strided(
        (256,),
        (1,),
        dtype=torch.float32,
        device=device,
    )
    native_batch_norm_legit_functional_4 = torch.empty_strided(
        (256,),
        (1,),
        dtype=torch.float32,
        device=device,
    )
    relu = torch.empty_strided(
        (64, 256, 56, 56),
        (802816, 3136, 56, 1),
        dtype=torch.float32,
        device=device,
    )
    ok_count_r0 = torch.empty_strided((4352,), (1,), dtype=torch.float32, device=device)
    ok_mean_r0 = torch.empty_strided((4352,), (1,), dtype=torch.float32, device=device)
    ok_deviations_r0 = torch.empty_strided((4352,), (1,), dtype=torch.float32, device=device)
    native_batch_norm_legit_functional_add_relu_pass1_kernel[(4352,)](
        x,
        ok_count_r0,
        ok_mean_r0,
        ok_deviations_r0,
        num_warps=4,
        enable_fp_fusion=False,
    )
    native_batch_norm_legit_functional_add_relu_finish_kernel[(4352,)](
        x,
        norm_running_mean,
        native_batch_norm_legit_functional_3,
        norm_running_var,
        native_batch_norm_legit_functional_4,
        norm_weight,
        norm_bias,
        skip,
        relu,
        ok_count_r0,
        ok_mean_r0,
        ok_deviations_r0,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return native_batch_norm_legit_functional_3, native_batch_norm_legit_functional_4, relu


def ok_run(
    self,
    device,
    x,
    skip,
    norm_weight,
    norm_bias,
    norm_running_mean,
    norm_running_var,
    norm_num_batches_tracked,
):
    add = launch_add(device, norm_num_batches_tracked)
    native_batch_norm_legit_functional_3, native_batch_norm_legit_functional_4, relu = launch_native_batch_norm_legit_functional_add_relu(
        device,
        x,
        norm_running_mean,
        norm_running_var,
        norm_weight,
        norm_bias,
        skip,
    )
    norm_running_mean.copy_(native_batch_norm_legit_functional_3)
    norm_running_var.copy_(native_batch_norm_legit_functional_4)
    norm_num_batches_tracked.copy_(add)
    return relu


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (64, 256, 56, 56), (802816, 3136, 56, 1), False),
    ("skip", torch.float32, (64, 256, 56, 56), (802816, 3136, 56, 1), False),
    ("norm_weight", torch.float32, (256,), (1,), False),
    ("norm_bias", torch.float32, (256,), (1,), False),
    ("norm_running_mean", torch.float32, (256,), (1,), False),
    ("norm_running_var", torch.float32, (256,), (1,), False),
    ("norm_num_batches_tracked", torch.int64, (), (), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x, skip):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x, skip):
            ok_tensors = (
                x,
                skip,
                self.norm.weight,
                self.norm.bias,
                self.norm.running_mean,
                self.norm.running_var,
                self.norm.num_batches_tracked,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x, skip)
');
INSERT INTO "sources" VALUES('f4d0a469f1e1c8f54952f3f257bf1801','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, x, skip):
        return torch.relu(self.norm(x) + skip)


def matches_trace(self, x, skip):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and isinstance(skip, torch.Tensor)
            and type(batchnorm2d := self.norm) is torch.nn.BatchNorm2d
            and not (batchnorm2d._forward_pre_hooks or batchnorm2d._forward_hooks)
            and isinstance(batchnorm2d.weight, torch.Tensor)
            and isinstance(batchnorm2d.bias, torch.Tensor)
            and isinstance(batchnorm2d.running_mean, torch.Tensor)
            and isinstance(batchnorm2d.running_var, torch.Tensor)
            and isinstance(batchnorm2d.num_batches_tracked, torch.Tensor)
            and batchnorm2d.training is True
            and type(batchnorm2d.eps) is float and batchnorm2d.eps == 1e-05
            and type(batchnorm2d.momentum) is float and batchnorm2d.momentum == 0.1
            and batchnorm2d.track_running_stats is True
            and ''_check_input_dim'' not in batchnorm2d.__dict__
            and ''forward'' not in batchnorm2d.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


@triton.jit
def ok_update_moments(count, mean, deviations, x, present):
    """One step of Welford''s method."""
    delta = (x - mean) * present
    count += present
    mean += delta / tl.maximum(count, 1.0)
    return count, mean, deviations + delta * (x - mean)


@triton.jit
def ok_fold_moments(count, mean, deviations):
    total = tl.sum(count, 1, keep_dims=True)
    centre = tl.sum(count * mean, 1, keep_dims=True) / tl.maximum(total, 1.0)
    apart = mean - centre
    return total, centre, tl.sum(deviations + count * apart * apart, 1, keep_dims=True)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Pointwise over 1 elements.
# Computes add.
# Schedule: block_cols=1, block_rows=1, columns=0, warps=4.
@triton.jit
def add_kernel(norm_num_batches_tracked_ptr, add_ptr):
    BLOCK: tl.constexpr = 1
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    norm_num_batches_tracked_0 = tl.load(norm_num_batches_tracked_ptr)
    add_1 = norm_num_batches_tracked_0 + 1
    tl.store(add_ptr + index, add_1)


def launch_add(device, norm_num_batches_tracked):
    add = torch.empty_strided((), (), dtype=torch.int64, device=device)
    add_kernel[(1,)](norm_num_batches_tracked, add, num_warps=4, enable_fp_fusion=False)
    return add


# Reduction of 256 rows of 200704.
# Computes native_batch_norm_legit_functional, add_1, relu.
# Schedule: block_cols=2048, block_rows=1, splits=49, warps=8.
@triton.jit
def native_batch_norm_legit_functional_add_relu_pass1_kernel(
    x_ptr,
    ok_count_r0_ptr,
    ok_mean_r0_ptr,
    ok_deviations_r0_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 2048
    program = tl.program_id(0)
    part = program % 49
    row = program // 49 * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    count_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    mean_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    deviations_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    for step in range(2):
        col = (part * 2 + step) * BLOCK_COLS + tl.arange(0, BLOCK_COLS)[None, :]
        x_0 = tl.load(x_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136))
        count_r0, mean_r0, deviations_r0 = ok_update_moments(count_r0, mean_r0, deviations_r0, x_0, 1)
    count_r0, mean_r0, deviations_r0 = ok_fold_moments(count_r0, mean_r0, deviations_r0)
    tl.store(ok_count_r0_ptr + (row * 49 + part), count_r0)
    tl.store(ok_mean_r0_ptr + (row * 49 + part), mean_r0)
    tl.store(ok_deviations_r0_ptr + (row * 49 + part), deviations_r0)


@triton.jit
def native_batch_norm_legit_functional_add_relu_finish_kernel(
    x_ptr,
    norm_running_mean_ptr,
    native_batch_norm_legit_functional_3_ptr,
    norm_running_var_ptr,
    native_batch_norm_legit_functional_4_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    skip_ptr,
    relu_ptr,
    ok_count_r0_ptr,
    ok_mean_r0_ptr,
    ok_deviations_r0_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 2048
    program = 12543 - tl.program_id(0)
    part = program % 49
    row = program // 49 * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    parts = tl.arange(0, 64)[None, :]
    parts_mask = parts < 49
    count_r0 = tl.load(ok_count_r0_ptr + (row * 49 + parts), parts_mask, other=0)
    mean_r0 = tl.load(ok_mean_r0_ptr + (row * 49 + parts), parts_mask, other=0)
    deviations_r0 = tl.load(ok_deviations_r0_ptr + (row * 49 + parts), parts_mask, other=0)
    count_r0, mean_r0, deviations_r0 = ok_fold_moments(count_r0, mean_r0, deviations_r0)
    mul_0 = mean_r0 * 0.1
    norm_running_mean_1 = tl.load(norm_running_mean_ptr + row)
    mul_2 = norm_running_mean_1 * 0.9
    add_3 = mul_0 + mul_2
    tl.store(native_batch_norm_legit_functional_3_ptr + row, add_3, (part == 0))
    mul_4 = deviations_r0 * 4.982461734693877e-06
    mul_5 = mul_4 * 1.0000049824865598
    mul_6 = mul_5 * 0.1
    norm_running_var_7 = tl.load(norm_running_var_ptr + row)
    mul_8 = norm_running_var_7 * 0.9
    add_9 = mul_6 + mul_8
    tl.store(native_batch_norm_legit_functional_4_ptr + row, add_9, (part == 0))
    add_10 = mul_4 + 1e-05
    rsqrt_11 = tl.rsqrt(add_10)
    norm_weight_12 = tl.load(norm_weight_ptr + row)
    norm_bias_13 = tl.load(norm_bias_ptr + row)
    for step in range(2):
        col = (part * 2 + 1 - step) * BLOCK_COLS + tl.arange(0, BLOCK_COLS)[None, :]
        x_14 = tl.load(x_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136))
        sub_15 = x_14 - mean_r0
        mul_16 = sub_15 * rsqrt_11
        mul_17 = mul_16 * norm_weight_12
        add_18 = mul_17 + norm_bias_13
        skip_19 = tl.load(skip_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136))
        add_20 = add_18 + skip_19
        maximum_21 = tl.maximum(add_20, 0.0, tl.PropagateNan.ALL)
        tl.store(relu_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), maximum_21)


def launch_native_batch_norm_legit_functional_add_relu(
    device,
    x,
    norm_running_mean,
    norm_running_var,
    norm_weight,
    norm_bias,
    skip,
):
    native_batch_norm_legit_functional_3 = torch.empty_strided(
        (256,),
        (1,),
        dtype=torch.float32,
        device=device,
    )
    native_batch_norm_legit_functional_4 = torch.empty_strided(
        (256,),
        (1,),
        dtype=torch.float32,
        device=device,
    )
    relu = torch.empty_strided(
        (64, 256, 56, 56),
        (802816, 3136, 56, 1),
        dtype=torch.float32,
        device=device,
    )
    ok_count_r0 = torch.empty_strided((12544,), (1,), dtype=torch.float32, device=device)
    ok_mean_r0 = torch.empty_strided((12544,), (1,), dtype=torch.float32, device=device)
    ok_deviations_r0 = torch.empty_strided((12544,), (1,), dtype=torch.float32, device=device)
    native_batch_norm_legit_functional_add_relu_pass1_kernel[(12544,)](
        x,
        ok_count_r0,
        ok_mean_r0,
        ok_deviations_r0,
        num_warps=8,
        enable_fp_fusion=False,
    )
    native_batch_norm_legit_functional_add_relu_finish_kernel[(12544,)](
        x,
        norm_running_mean,
        native_batch_norm_legit_functional_3,
        norm_running_var,
        native_batch_norm_legit_functional_4,
        norm_weight,
        norm_bias,
        skip,
        relu,
        ok_count_r0,
        ok_mean_r0,
        ok_deviations_r0,
        num_warps=8,
        enable_fp_fusion=False,
    )
    return native_batch_norm_legit_functional_3, native_batch_norm_legit_functional_4, relu


def ok_run(
    self,
    device,
    x,
    skip,
    norm_weight,
    norm_bias,
    norm_running_mean,
    norm_running_var,
    norm_num_batches_tracked,
):
    add = launch_add(device, norm_num_batches_tracked)
    native_batch_norm_legit_functional_3, native_batch_norm_legit_functional_4, relu = launch_native_batch_norm_legit_functional_add_relu(
        device,
        x,
        norm_running_mean,
        norm_running_var,
        norm_weight,
        norm_bias,
        skip,
    )
    norm_running_mean.copy_(native_batch_norm_legit_functional_3)
    norm_running_var.copy_(native_batch_norm_legit_functional_4)
    norm_num_batches_tracked.copy_(add)
    return relu


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (64, 256, 56, 56), (802816, 3136, 56, 1), False),
    ("skip", torch.float32, (64, 256, 56, 56), (802816, 3136, 56, 1), False),
    ("norm_weight", torch.float32, (256,), (1,), False),
    ("norm_bias", torch.float32, (256,), (1,), False),
    ("norm_running_mean", torch.float32, (256,), (1,), False),
    ("norm_running_var", torch.float32, (256,), (1,), False),
    ("norm_num_batches_tracked", torch.int64, (), (), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x, skip):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x, skip):
            ok_tensors = (
                x,
                skip,
                self.norm.weight,
                self.norm.bias,
                self.norm.running_mean,
                self.norm.running_var,
                self.norm.num_batches_tracked,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x, skip)
');
INSERT INTO "sources" VALUES('5cac12df96a1598c80c109782c66671a','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, x, skip):
        return torch.relu(self.norm(x) + skip)


def matches_trace(self, x, skip):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and isinstance(skip, torch.Tensor)
            and type(batchnorm2d := self.norm) is torch.nn.BatchNorm2d
            and not (batchnorm2d._forward_pre_hooks or batchnorm2d._forward_hooks)
            and isinstance(batchnorm2d.weight, torch.Tensor)
            and isinstance(batchnorm2d.bias, torch.Tensor)
            and isinstance(batchnorm2d.running_mean, torch.Tensor)
            and isinstance(batchnorm2d.running_var, torch.Tensor)
            and isinstance(batchnorm2d.num_batches_tracked, torch.Tensor)
            and batchnorm2d.training is True
            and type(batchnorm2d.eps) is float and batchnorm2d.eps == 1e-05
            and type(batchnorm2d.momentum) is float and batchnorm2d.momentum == 0.1
            and batchnorm2d.track_running_stats is True
            and ''_check_input_dim'' not in batchnorm2d.__dict__
            and ''forward'' not in batchnorm2d.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


@triton.jit
def ok_update_moments(count, mean, deviations, x, present):
    """One step of Welford''s method."""
    delta = (x - mean) * present
    count += present
    mean += delta / tl.maximum(count, 1.0)
    return count, mean, deviations + delta * (x - mean)


@triton.jit
def ok_fold_moments(count, mean, deviations):
    total = tl.sum(count, 1, keep_dims=True)
    centre = tl.sum(count * mean, 1, keep_dims=True) / tl.maximum(total, 1.0)
    apart = mean - centre
    return total, centre, tl.sum(deviations + count * apart * apart, 1, keep_dims=True)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Pointwise over 1 elements.
# Computes add.
# Schedule: block_cols=1, block_rows=1, columns=0, warps=4.
@triton.jit
def add_kernel(norm_num_batches_tracked_ptr, add_ptr):
    BLOCK: tl.constexpr = 1
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    norm_num_batches_tracked_0 = tl.load(norm_num_batches_tracked_ptr)
    add_1 = norm_num_batches_tracked_0 + 1
    tl.store(add_ptr + index, add_1)


def launch_add(device, norm_num_batches_tracked):
    add = torch.empty_strided((), (), dtype=torch.int64, device=device)
    add_kernel[(1,)](norm_num_batches_tracked, add, num_warps=4, enable_fp_fusion=False)
    return add


# Reduction of 256 rows of 200704.
# Computes native_batch_norm_legit_functional, add_1, relu.
# Schedule: block_cols=8192, block_rows=1, splits=2, warps=32.
@triton.jit
def native_batch_norm_legit_functional_add_relu_pass1_kernel(
    x_ptr,
    ok_count_r0_ptr,
    ok_mean_r0_ptr,
    ok_deviations_r0_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 8192
    program = tl.program_id(0)
    part = program % 2
    row = program // 2 * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    count_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    mean_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    deviations_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    for step in range(13):
        col = (part * 13 + step) * BLOCK_COLS + tl.arange(0, BLOCK_COLS)[None, :]
        col_mask = col < 200704
        x_0 = tl.load(x_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), col_mask, other=0)
        count_r0_element = tl.where(col_mask, x_0, 0)
        count_r0, mean_r0, deviations_r0 = ok_update_moments(count_r0, mean_r0, deviations_r0, count_r0_element, col_mask.to(tl.float32))
    count_r0, mean_r0, deviations_r0 = ok_fold_moments(count_r0, mean_r0, deviations_r0)
    tl.store(ok_count_r0_ptr + (row * 2 + part), count_r0)
    tl.store(ok_mean_r0_ptr + (row * 2 + part), mean_r0)
    tl.store(ok_deviations_r0_ptr + (row * 2 + part), deviations_r0)


@triton.jit
def native_batch_norm_legit_functional_add_relu_finish_kernel(
    x_ptr,
    norm_running_mean_ptr,
    native_batch_norm_legit_functional_3_ptr,
    norm_running_var_ptr,
    native_batch_norm_legit_functional_4_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    skip_ptr,
    relu_ptr,
    ok_count_r0_ptr,
    ok_mean_r0_ptr,
    ok_deviations_r0_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 8192
    program = 511 - tl.program_id(0)
    part = program % 2
    row = program // 2 * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    parts = tl.arange(0, 2)[None, :]
    count_r0 = tl.load(ok_count_r0_ptr + (row * 2 + parts))
    mean_r0 = tl.load(ok_mean_r0_ptr + (row * 2 + parts))
    deviations_r0 = tl.load(ok_deviations_r0_ptr + (row * 2 + parts))
    count_r0, mean_r0, deviations_r0 = ok_fold_moments(count_r0, mean_r0, deviations_r0)
    mul_0 = mean_r0 * 0.1
    norm_running_mean_1 = tl.load(norm_running_mean_ptr + row)
    mul_2 = norm_running_mean_1 * 0.9
    add_3 = mul_0 + mul_2
    tl.store(native_batch_norm_legit_functional_3_ptr + row, add_3, (part == 0))
    mul_4 = deviations_r0 * 4.982461734693877e-06
    mul_5 = mul_4 * 1.0000049824865598
    mul_6 = mul_5 * 0.1
    norm_running_var_7 = tl.load(norm_running_var_ptr + row)
    mul_8 = norm_running_var_7 * 0.9
    add_9 = mul_6 + mul_8
    tl.store(native_batch_norm_legit_functional_4_ptr + row, add_9, (part == 0))
    add_10 = mul_4 + 1e-05
    rsqrt_11 = tl.rsqrt(add_10)
    norm_weight_12 = tl.load(norm_weight_ptr + row)
    norm_bias_13 = tl.load(norm_bias_ptr + row)
    for step in range(13):
        col = (part * 13 + 12 - step) * BLOCK_COLS + tl.arange(0, BLOCK_COLS)[None, :]
        col_mask = col < 200704
        x_14 = tl.load(x_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), col_mask, other=0)
        sub_15 = x_14 - mean_r0
        mul_16 = sub_15 * rsqrt_11
        mul_17 = mul_16 * norm_weight_12
        add_18 = mul_17 + norm_bias_13
        skip_19 = tl.load(skip_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), col_mask, other=0)
        add_20 = add_18 + skip_19
        maximum_21 = tl.maximum(add_20, 0.0, tl.PropagateNan.ALL)
        tl.store(relu_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), maximum_21, col_mask)


def launch_native_batch_norm_legit_functional_add_relu(
    device,
    x,
    norm_running_mean,
    norm_running_var,
    norm_weight,
    norm_bias,
    skip,
):
    native_batch_norm_legit_functional_3 = torch.empty_strided(
        (256,),
        (1,),
        dtype=torch.float32,
        device=device,
    )
    native_batch_norm_legit_functional_4 = torch.empty_strided(
        (256,),
        (1,),
        dtype=torch.float32,
        device=device,
    )
    relu = torch.empty_strided(
        (64, 256, 56, 56),
        (802816, 3136, 56, 1),
        dtype=torch.float32,
        device=device,
    )
    ok_count_r0 = torch.empty_strided((512,), (1,), dtype=torch.float32, device=device)
    ok_mean_r0 = torch.empty_strided((512,), (1,), dtype=torch.float32, device=device)
    ok_deviations_r0 = torch.empty_strided((512,), (1,), dtype=torch.float32, device=device)
    native_batch_norm_legit_functional_add_relu_pass1_kernel[(512,)](
        x,
        ok_count_r0,
        ok_mean_r0,
        ok_deviations_r0,
        num_warps=32,
        enable_fp_fusion=False,
    )
    native_batch_norm_legit_functional_add_relu_finish_kernel[(512,)](
        x,
        norm_running_mean,
        native_batch_norm_legit_functional_3,
        norm_running_var,
        native_batch_norm_legit_functional_4,
        norm_weight,
        norm_bias,
        skip,
        relu,
        ok_count_r0,
        ok_mean_r0,
        ok_deviations_r0,
        num_warps=32,
        enable_fp_fusion=False,
    )
    return native_batch_norm_legit_functional_3, native_batch_norm_legit_functional_4, relu


def ok_run(
    self,
    device,
    x,
    skip,
    norm_weight,
    norm_bias,
    norm_running_mean,
    norm_running_var,
    norm_num_batches_tracked,
):
    add = launch_add(device, norm_num_batches_tracked)
    native_batch_norm_legit_functional_3, native_batch_norm_legit_functional_4, relu = launch_native_batch_norm_legit_functional_add_relu(
        device,
        x,
        norm_running_mean,
        norm_running_var,
        norm_weight,
        norm_bias,
        skip,
    )
    norm_running_mean.copy_(native_batch_norm_legit_functional_3)
    norm_running_var.copy_(native_batch_norm_legit_functional_4)
    norm_num_batches_tracked.copy_(add)
    return relu


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (64, 256, 56, 56), (802816, 3136, 56, 1), False),
    ("skip", torch.float32, (64, 256, 56, 56), (802816, 3136, 56, 1), False),
    ("norm_weight", torch.float32, (256,), (1,), False),
    ("norm_bias", torch.float32, (256,), (1,), False),
    ("norm_running_mean", torch.float32, (256,), (1,), False),
    ("norm_running_var", torch.float32, (256,), (1,), False),
    ("norm_num_batches_tracked", torch.int64, (), (), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x, skip):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x, skip):
            ok_tensors = (
                x,
                skip,
                self.norm.weight,
                self.norm.bias,
                self.norm.running_mean,
                self.norm.running_var,
                self.norm.num_batches_tracked,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x, skip)
');
INSERT INTO "sources" VALUES('caf90ea595290dbb9548410f51b731d3','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, x, skip):
        return torch.relu(self.norm(x) + skip)


def matches_trace(self, x, skip):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and isinstance(skip, torch.Tensor)
            and type(batchnorm2d := self.norm) is torch.nn.BatchNorm2d
            and not (batchnorm2d._forward_pre_hooks or batchnorm2d._forward_hooks)
            and isinstance(batchnorm2d.weight, torch.Tensor)
            and isinstance(batchnorm2d.bias, torch.Tensor)
            and isinstance(batchnorm2d.running_mean, torch.Tensor)
            and isinstance(batchnorm2d.running_var, torch.Tensor)
            and isinstance(batchnorm2d.num_batches_tracked, torch.Tensor)
            and batchnorm2d.training is True
            and type(batchnorm2d.eps) is float and batchnorm2d.eps == 1e-05
            and type(batchnorm2d.momentum) is float and batchnorm2d.momentum == 0.1
            and batchnorm2d.track_running_stats is True
            and ''_check_input_dim'' not in batchnorm2d.__dict__
            and ''forward'' not in batchnorm2d.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


@triton.jit
def ok_update_moments(count, mean, deviations, x, present):
    """One step of Welford''s method."""
    delta = (x - mean) * present
    count += present
    mean += delta / tl.maximum(count, 1.0)
    return count, mean, deviations + delta * (x - mean)


@triton.jit
def ok_fold_moments(count, mean, deviations):
    total = tl.sum(count, 1, keep_dims=True)
    centre = tl.sum(count * mean, 1, keep_dims=True) / tl.maximum(total, 1.0)
    apart = mean - centre
    return total, centre, tl.sum(deviations + count * apart * apart, 1, keep_dims=True)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Pointwise over 1 elements.
# Computes add.
# Schedule: block_cols=1, block_rows=1, columns=0, warps=4.
@triton.jit
def add_kernel(norm_num_batches_tracked_ptr, add_ptr):
    BLOCK: tl.constexpr = 1
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    norm_num_batches_tracked_0 = tl.load(norm_num_batches_tracked_ptr)
    add_1 = norm_num_batches_tracked_0 + 1
    tl.store(add_ptr + index, add_1)


def launch_add(device, norm_num_batches_tracked):
    add = torch.empty_strided((), (), dtype=torch.int64, device=device)
    add_kernel[(1,)](norm_num_batches_tracked, add, num_warps=4, enable_fp_fusion=False)
    return add


# Reduction of 256 rows of 200704.
# Computes native_batch_norm_legit_functional, add_1, relu.
# Schedule: block_cols=16384, block_rows=1, splits=1, warps=32.
@triton.jit
def native_batch_norm_legit_functional_add_relu_kernel(
    x_ptr,
    norm_running_mean_ptr,
    native_batch_norm_legit_functional_3_ptr,
    norm_running_var_ptr,
    native_batch_norm_legit_functional_4_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    skip_ptr,
    relu_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 16384
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    count_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    mean_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    deviations_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    for step in range(13):
        col = step * BLOCK_COLS + tl.arange(0, BLOCK_COLS)[None, :]
        col_mask = col < 200704
        x_0 = tl.load(x_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), col_mask, other=0, eviction_policy="evict_last")
        count_r0_element = tl.where(col_mask, x_0, 0)
        count_r0, mean_r0, deviations_r0 = ok_update_moments(count_r0, mean_r0, deviations_r0, count_r0_element, col_mask.to(tl.float32))
    count_r0, mean_r0, deviations_r0 = ok_fold_moments(count_r0, mean_r0, deviations_r0)
    mul_1 = mean_r0 * 0.1
    norm_running_mean_2 = tl.load(norm_running_mean_ptr + row)
    mul_3 = norm_running_mean_2 * 0.9
    add_4 = mul_1 + mul_3
    tl.store(native_batch_norm_legit_functional_3_ptr + row, add_4)
    mul_5 = deviations_r0 * 4.982461734693877e-06
    mul_6 = mul_5 * 1.0000049824865598
    mul_7 = mul_6 * 0.1
    norm_running_var_8 = tl.load(norm_running_var_ptr + row)
    mul_9 = norm_running_var_8 * 0.9
    add_10 = mul_7 + mul_9
    tl.store(native_batch_norm_legit_functional_4_ptr + row, add_10)
    add_11 = mul_5 + 1e-05
    rsqrt_12 = tl.rsqrt(add_11)
    norm_weight_13 = tl.load(norm_weight_ptr + row)
    norm_bias_14 = tl.load(norm_bias_ptr + row)
    for step in range(13):
        col = (12 - step) * BLOCK_COLS + tl.arange(0, BLOCK_COLS)[None, :]
        col_mask = col < 200704
        x_15 = tl.load(x_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), col_mask, other=0, eviction_policy="evict_first")
        sub_16 = x_15 - mean_r0
        mul_17 = sub_16 * rsqrt_12
        mul_18 = mul_17 * norm_weight_13
        add_19 = mul_18 + norm_bias_14
        skip_20 = tl.load(skip_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), col_mask, other=0, eviction_policy="evict_first")
        add_21 = add_19 + skip_20
        maximum_22 = tl.maximum(add_21, 0.0, tl.PropagateNan.ALL)
        tl.store(relu_ptr + (col // 3136 * 802816 + row * 3136 + col % 3136), maximum_22, col_mask)


def launch_native_batch_norm_legit_functional_add_relu(
    device,
    x,
    norm_running_mean,
    norm_running_var,
    norm_weight,
    norm_bias,
    skip,
):
    native_batch_norm_legit_functional_3 = torch.empty_strided(
        (256,),
        (1,),
        dtype=torch.float32,
        device=device,
    )
    native_batch_norm_legit_functional_4 = torch.empty_strided(
        (256,),
        (1,),
        dtype=torch.float32,
        device=device,
    )
    relu = torch.empty_strided(
        (64, 256, 56, 56),
        (802816, 3136, 56, 1),
        dtype=torch.float32,
        device=device,
    )
    native_batch_norm_legit_functional_add_relu_kernel[(256,)](
        x,
        norm_running_mean,
        native_batch_norm_legit_functional_3,
        norm_running_var,
        native_batch_norm_legit_functional_4,
        norm_weight,
        norm_bias,
        skip,
        relu,
        num_warps=32,
        enable_fp_fusion=False,
    )
    return native_batch_norm_legit_functional_3, native_batch_norm_legit_functional_4, relu


def ok_run(
    self,
    device,
    x,
    skip,
    norm_weight,
    norm_bias,
    norm_running_mean,
    norm_running_var,
    norm_num_batches_tracked,
):
    add = launch_add(device, norm_num_batches_tracked)
    native_batch_norm_legit_functional_3, native_batch_norm_legit_functional_4, relu = launch_native_batch_norm_legit_functional_add_relu(
        device,
        x,
        norm_running_mean,
        norm_running_var,
        norm_weight,
        norm_bias,
        skip,
    )
    norm_running_mean.copy_(native_batch_norm_legit_functional_3)
    norm_running_var.copy_(native_batch_norm_legit_functional_4)
    norm_num_batches_tracked.copy_(add)
    return relu


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (64, 256, 56, 56), (802816, 3136, 56, 1), False),
    ("skip", torch.float32, (64, 256, 56, 56), (802816, 3136, 56, 1), False),
    ("norm_weight", torch.float32, (256,), (1,), False),
    ("norm_bias", torch.float32, (256,), (1,), False),
    ("norm_running_mean", torch.float32, (256,), (1,), False),
    ("norm_running_var", torch.float32, (256,), (1,), False),
    ("norm_num_batches_tracked", torch.int64, (), (), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x, skip):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x, skip):
            ok_tensors = (
                x,
                skip,
                self.norm.weight,
                self.norm.bias,
                self.norm.running_mean,
                self.norm.running_var,
                self.norm.num_batches_tracked,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x, skip)
');
INSERT INTO "sources" VALUES('dbc75f37eb8ccd42c429f8df504ac371','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, x, skip):
        return torch.relu(self.norm(x) + skip)


def matches_trace(self, x, skip):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and isinstance(skip, torch.Tensor)
            and type(batchnorm2d := self.norm) is torch.nn.BatchNorm2d
            and not (batchnorm2d._forward_pre_hooks or batchnorm2d._forward_hooks)
            and isinstance(batchnorm2d.weight, torch.Tensor)
            and isinstance(batchnorm2d.bias, torch.Tensor)
            and isinstance(batchnorm2d.running_mean, torch.Tensor)
            and isinstance(batchnorm2d.running_var, torch.Tensor)
            and isinstance(batchnorm2d.num_batches_tracked, torch.Tensor)
            and batchnorm2d.training is True
            and type(batchnorm2d.eps) is float and batchnorm2d.eps == 1e-05
            and type(batchnorm2d.momentum) is float and batchnorm2d.momentum == 0.1
            and batchnorm2d.track_running_stats is True
            and ''_check_input_dim'' not in batchnorm2d.__dict__
            and ''forward'' not in batchnorm2d.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


class ModelNew(Model):
    """The reference itself: no kernel was found to be faster."""
');
INSERT INTO "sources" VALUES('c0acce4bb99294337e09368cc087d43e','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width, eps=1e-6):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width, dtype=torch.bfloat16))
        self.eps = eps

    def forward(self, x, residual):
        total = x + residual
        exact = total.float()
        normal = exact * torch.rsqrt(exact.pow(2).mean(dim=-1, keepdim=True) + self.eps)
        return normal.to(x.dtype) * self.weight, total


def matches_trace(self, x, residual):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and isinstance(residual, torch.Tensor)
            and isinstance(self.weight, torch.Tensor)
            and type(self.eps) is float and self.eps == 1e-06
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 16384 rows of 4096.
# Computes add, to_copy, pow_1, mean, add_1, rsqrt,
#   mul, to_copy_1, mul_1.
# Schedule: block_cols=4096, block_rows=1, splits=1, warps=8.
@triton.jit
def add_to_copy_pow_kernel(x_ptr, residual_ptr, add_ptr, weight_ptr, mul_1_ptr):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 4096 + col)).to(tl.float32)
    residual_1 = tl.load(residual_ptr + (row * 4096 + col)).to(tl.float32)
    add_2 = x_0 + residual_1
    mul_3 = add_2 * add_2
    sum_r0 = mul_3
    sum_r0 = tl.sum(sum_r0, 1, keep_dims=True)
    tl.store(add_ptr + (row * 4096 + col), add_2)
    mul_4 = sum_r0 * 0.000244140625
    add_5 = mul_4 + 1e-06
    rsqrt_6 = tl.rsqrt(add_5)
    mul_7 = add_2 * rsqrt_6
    cast_8 = mul_7.to(tl.bfloat16).to(tl.float32)
    weight_9 = tl.load(weight_ptr + col).to(tl.float32)
    mul_10 = cast_8 * weight_9
    tl.store(mul_1_ptr + (row * 4096 + col), mul_10)


def launch_add_to_copy_pow(device, x, residual, weight):
    add = torch.empty_strided((16384, 4096), (4096, 1), dtype=torch.bfloat16, device=device)
    mul_1 = torch.empty_strided((16384, 4096), (4096, 1), dtype=torch.bfloat16, device=device)
    add_to_copy_pow_kernel[(16384,)](
        x,
        residual,
        add,
        weight,
        mul_1,
        num_warps=8,
        enable_fp_fusion=False,
    )
    return add, mul_1


def ok_run(self, device, x, residual, weight):
    add, mul_1 = launch_add_to_copy_pow(device, x, residual, weight)
    return (mul_1, add)


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.bfloat16, (16384, 4096), (4096, 1), False),
    ("residual", torch.bfloat16, (16384, 4096), (4096, 1), False),
    ("weight", torch.bfloat16, (4096,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x, residual):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x, residual):
            ok_tensors = (x, residual, self.weight)
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x, residual)
');
INSERT INTO "sources" VALUES('227dd907f762662a261e7685d4a7c04e','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width, eps=1e-6):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width, dtype=torch.bfloat16))
        self.eps = eps

    def forward(self, x, residual):
        total = x + residual
        exact = total.float()
        normal = exact * torch.rsqrt(exact.pow(2).mean(dim=-1, keepdim=True) + self.eps)
        return normal.to(x.dtype) * self.weight, total


def matches_trace(self, x, residual):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and isinstance(residual, torch.Tensor)
            and isinstance(self.weight, torch.Tensor)
            and type(self.eps) is float and self.eps == 1e-06
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 16384 rows of 4096.
# Computes add, to_copy, pow_1, mean, add_1, rsqrt,
#   mul, to_copy_1, mul_1.
# Schedule: block_cols=4096, block_rows=1, splits=1, warps=4.
@triton.jit
def add_to_copy_pow_kernel(x_ptr, residual_ptr, add_ptr, weight_ptr, mul_1_ptr):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 4096 + col)).to(tl.float32)
    residual_1 = tl.load(residual_ptr + (row * 4096 + col)).to(tl.float32)
    add_2 = x_0 + residual_1
    mul_3 = add_2 * add_2
    sum_r0 = mul_3
    sum_r0 = tl.sum(sum_r0, 1, keep_dims=True)
    tl.store(add_ptr + (row * 4096 + col), add_2)
    mul_4 = sum_r0 * 0.000244140625
    add_5 = mul_4 + 1e-06
    rsqrt_6 = tl.rsqrt(add_5)
    mul_7 = add_2 * rsqrt_6
    cast_8 = mul_7.to(tl.bfloat16).to(tl.float32)
    weight_9 = tl.load(weight_ptr + col).to(tl.float32)
    mul_10 = cast_8 * weight_9
    tl.store(mul_1_ptr + (row * 4096 + col), mul_10)


def launch_add_to_copy_pow(device, x, residual, weight):
    add = torch.empty_strided((16384, 4096), (4096, 1), dtype=torch.bfloat16, device=device)
    mul_1 = torch.empty_strided((16384, 4096), (4096, 1), dtype=torch.bfloat16, device=device)
    add_to_copy_pow_kernel[(16384,)](
        x,
        residual,
        add,
        weight,
        mul_1,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return add, mul_1


def ok_run(self, device, x, residual, weight):
    add, mul_1 = launch_add_to_copy_pow(device, x, residual, weight)
    return (mul_1, add)


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.bfloat16, (16384, 4096), (4096, 1), False),
    ("residual", torch.bfloat16, (16384, 4096), (4096, 1), False),
    ("weight", torch.bfloat16, (4096,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x, residual):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x, residual):
            ok_tensors = (x, residual, self.weight)
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x, residual)
');
INSERT INTO "sources" VALUES('b2c02453da193d2f21114d8fa931e43e','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width, eps=1e-6):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width, dtype=torch.bfloat16))
        self.eps = eps

    def forward(self, x, residual):
        total = x + residual
        exact = total.float()
        normal = exact * torch.rsqrt(exact.pow(2).mean(dim=-1, keepdim=True) + self.eps)
        return normal.to(x.dtype) * self.weight, total


def matches_trace(self, x, residual):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and isinstance(residual, torch.Tensor)
            and isinstance(self.weight, torch.Tensor)
            and type(self.eps) is float and self.eps == 1e-06
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 16384 rows of 4096.
# Computes add, to_copy, pow_1, mean, add_1, rsqrt,
#   mul, to_copy_1, mul_1.
# Schedule: block_cols=4096, block_rows=1, splits=1, warps=16.
@triton.jit
def add_to_copy_pow_kernel(x_ptr, residual_ptr, add_ptr, weight_ptr, mul_1_ptr):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 4096 + col)).to(tl.float32)
    residual_1 = tl.load(residual_ptr + (row * 4096 + col)).to(tl.float32)
    add_2 = x_0 + residual_1
    mul_3 = add_2 * add_2
    sum_r0 = mul_3
    sum_r0 = tl.sum(sum_r0, 1, keep_dims=True)
    tl.store(add_ptr + (row * 4096 + col), add_2)
    mul_4 = sum_r0 * 0.000244140625
    add_5 = mul_4 + 1e-06
    rsqrt_6 = tl.rsqrt(add_5)
    mul_7 = add_2 * rsqrt_6
    cast_8 = mul_7.to(tl.bfloat16).to(tl.float32)
    weight_9 = tl.load(weight_ptr + col).to(tl.float32)
    mul_10 = cast_8 * weight_9
    tl.store(mul_1_ptr + (row * 4096 + col), mul_10)


def launch_add_to_copy_pow(device, x, residual, weight):
    add = torch.empty_strided((16384, 4096), (4096, 1), dtype=torch.bfloat16, device=device)
    mul_1 = torch.empty_strided((16384, 4096), (4096, 1), dtype=torch.bfloat16, device=device)
    add_to_copy_pow_kernel[(16384,)](
        x,
        residual,
        add,
        weight,
        mul_1,
        num_warps=16,
        enable_fp_fusion=False,
    )
    return add, mul_1


def ok_run(self, device, x, residual, weight):
    add, mul_1 = launch_add_to_copy_pow(device, x, residual, weight)
    return (mul_1, add)


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.bfloat16, (16384, 4096), (4096, 1), False),
    ("residual", torch.bfloat16, (16384, 4096), (4096, 1), False),
    ("weight", torch.bfloat16, (4096,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x, residual):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x, residual):
            ok_tensors = (x, residual, self.weight)
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x, residual)
');
INSERT INTO "sources" VALUES('85ff29793b37c2b9e5b1282866621be4','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width, eps=1e-6):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width, dtype=torch.bfloat16))
        self.eps = eps

    def forward(self, x, residual):
        total = x + residual
        exact = total.float()
        normal = exact * torch.rsqrt(exact.pow(2).mean(dim=-1, keepdim=True) + self.eps)
        return normal.to(x.dtype) * self.weight, total


def matches_trace(self, x, residual):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and isinstance(residual, torch.Tensor)
            and isinstance(self.weight, torch.Tensor)
            and type(self.eps) is float and self.eps == 1e-06
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


class ModelNew(Model):
    """The reference itself: no kernel was found to be faster."""
');
INSERT INTO "sources" VALUES('3bf4b14faafb509f8dd6b4c3fdaca157','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)

    def forward(self, x):
        return nn.functional.gelu(self.norm(x))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (2048,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


@triton.jit
def ok_fold_moments(count, mean, deviations):
    total = tl.sum(count, 1, keep_dims=True)
    centre = tl.sum(count * mean, 1, keep_dims=True) / tl.maximum(total, 1.0)
    apart = mean - centre
    return total, centre, tl.sum(deviations + count * apart * apart, 1, keep_dims=True)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 32768 rows of 2048.
# Computes layer_norm, gelu.
# Schedule: block_cols=2048, block_rows=1, splits=1, warps=4.
@triton.jit
def layer_norm_gelu_kernel(x_ptr, norm_weight_ptr, norm_bias_ptr, gelu_ptr):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 2048
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 2048 + col))
    count_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 1, tl.float32)
    mean_r0 = x_0
    deviations_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    count_r0, mean_r0, deviations_r0 = ok_fold_moments(count_r0, mean_r0, deviations_r0)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.00048828125
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    mul_10 = add_9 * 0.5
    mul_11 = add_9 * 0.7071067811865476
    erf_12 = tl.erf(mul_11)
    add_13 = erf_12 + 1.0
    mul_14 = mul_10 * add_13
    tl.store(gelu_ptr + (row * 2048 + col), mul_14)


def launch_layer_norm_gelu(device, x, norm_weight, norm_bias):
    gelu = torch.empty_strided((32768, 2048), (2048, 1), dtype=torch.float32, device=device)
    layer_norm_gelu_kernel[(32768,)](
        x,
        norm_weight,
        norm_bias,
        gelu,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return gelu


def ok_run(self, device, x, norm_weight, norm_bias):
    gelu = launch_layer_norm_gelu(device, x, norm_weight, norm_bias)
    return gelu


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (32768, 2048), (2048, 1), False),
    ("norm_weight", torch.float32, (2048,), (1,), False),
    ("norm_bias", torch.float32, (2048,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (x, self.norm.weight, self.norm.bias)
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('eccf8c94f1035b21c3057bce2aa32823','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)

    def forward(self, x):
        return nn.functional.gelu(self.norm(x))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (2048,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


@triton.jit
def ok_fold_moments(count, mean, deviations):
    total = tl.sum(count, 1, keep_dims=True)
    centre = tl.sum(count * mean, 1, keep_dims=True) / tl.maximum(total, 1.0)
    apart = mean - centre
    return total, centre, tl.sum(deviations + count * apart * apart, 1, keep_dims=True)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 32768 rows of 2048.
# Computes layer_norm, gelu.
# Schedule: block_cols=2048, block_rows=2, splits=1, warps=4.
@triton.jit
def layer_norm_gelu_kernel(x_ptr, norm_weight_ptr, norm_bias_ptr, gelu_ptr):
    BLOCK_ROWS: tl.constexpr = 2
    BLOCK_COLS: tl.constexpr = 2048
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 2048 + col))
    count_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 1, tl.float32)
    mean_r0 = x_0
    deviations_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    count_r0, mean_r0, deviations_r0 = ok_fold_moments(count_r0, mean_r0, deviations_r0)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.00048828125
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    mul_10 = add_9 * 0.5
    mul_11 = add_9 * 0.7071067811865476
    erf_12 = tl.erf(mul_11)
    add_13 = erf_12 + 1.0
    mul_14 = mul_10 * add_13
    tl.store(gelu_ptr + (row * 2048 + col), mul_14)


def launch_layer_norm_gelu(device, x, norm_weight, norm_bias):
    gelu = torch.empty_strided((32768, 2048), (2048, 1), dtype=torch.float32, device=device)
    layer_norm_gelu_kernel[(16384,)](
        x,
        norm_weight,
        norm_bias,
        gelu,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return gelu


def ok_run(self, device, x, norm_weight, norm_bias):
    gelu = launch_layer_norm_gelu(device, x, norm_weight, norm_bias)
    return gelu


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (32768, 2048), (2048, 1), False),
    ("norm_weight", torch.float32, (2048,), (1,), False),
    ("norm_bias", torch.float32, (2048,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (x, self.norm.weight, self.norm.bias)
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('e47dc82ac700e51ee631bd89ed14752f','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)

    def forward(self, x):
        return nn.functional.gelu(self.norm(x))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (2048,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


@triton.jit
def ok_fold_moments(count, mean, deviations):
    total = tl.sum(count, 1, keep_dims=True)
    centre = tl.sum(count * mean, 1, keep_dims=True) / tl.maximum(total, 1.0)
    apart = mean - centre
    return total, centre, tl.sum(deviations + count * apart * apart, 1, keep_dims=True)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 32768 rows of 2048.
# Computes layer_norm, gelu.
# Schedule: block_cols=2048, block_rows=1, splits=1, warps=8.
@triton.jit
def layer_norm_gelu_kernel(x_ptr, norm_weight_ptr, norm_bias_ptr, gelu_ptr):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 2048
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 2048 + col))
    count_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 1, tl.float32)
    mean_r0 = x_0
    deviations_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 0, tl.float32)
    count_r0, mean_r0, deviations_r0 = ok_fold_moments(count_r0, mean_r0, deviations_r0)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.00048828125
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    mul_10 = add_9 * 0.5
    mul_11 = add_9 * 0.7071067811865476
    erf_12 = tl.erf(mul_11)
    add_13 = erf_12 + 1.0
    mul_14 = mul_10 * add_13
    tl.store(gelu_ptr + (row * 2048 + col), mul_14)


def launch_layer_norm_gelu(device, x, norm_weight, norm_bias):
    gelu = torch.empty_strided((32768, 2048), (2048, 1), dtype=torch.float32, device=device)
    layer_norm_gelu_kernel[(32768,)](
        x,
        norm_weight,
        norm_bias,
        gelu,
        num_warps=8,
        enable_fp_fusion=False,
    )
    return gelu


def ok_run(self, device, x, norm_weight, norm_bias):
    gelu = launch_layer_norm_gelu(device, x, norm_weight, norm_bias)
    return gelu


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (32768, 2048), (2048, 1), False),
    ("norm_weight", torch.float32, (2048,), (1,), False),
    ("norm_bias", torch.float32, (2048,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (x, self.norm.weight, self.norm.bias)
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('e4ab24378d48f9c16db3f0171d2b321b','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)

    def forward(self, x):
        return nn.functional.gelu(self.norm(x))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (2048,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


class ModelNew(Model):
    """The reference itself: no kernel was found to be faster."""
');
INSERT INTO "sources" VALUES('89d3ead6c5ba6a133054385310dac4c1','// A thread normalizes one row.
__global__ void rms_norm(const float* x, const float* gain, float* y, int rows, int columns) {
  const long long row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  x += row * columns;
  y += row * columns;

  float squares = 0;
  for (int i = 0; i < columns; ++i) squares += x[i] * x[i];
  const float scale = rsqrtf(squares / columns + 1e-6f);
  for (int i = 0; i < columns; ++i) y[i] = x[i] * scale * gain[i];
}
');
INSERT INTO "sources" VALUES('87e317d8ee72092ba54d280aafb1157c','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        gate, value = x.chunk(2, dim=-1)
        return nn.functional.silu(gate) * value


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Pointwise over 67108864 elements.
# Computes silu, mul.
# Schedule: block_cols=512, block_rows=1, columns=0, warps=4.
@triton.jit
def silu_mul_kernel(x_ptr, mul_ptr):
    BLOCK: tl.constexpr = 512
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x_0 = tl.load(x_ptr + (index // 4096 * 8192 + index % 4096))
    sigmoid_1 = 1 / (1 + tl.exp(-x_0))
    mul_2 = x_0 * sigmoid_1
    x_3 = tl.load(x_ptr + (index // 4096 * 8192 + index % 4096 + 4096))
    mul_4 = mul_2 * x_3
    tl.store(mul_ptr + index, mul_4)


def launch_silu_mul(device, x):
    mul = torch.empty_strided((16384, 4096), (4096, 1), dtype=torch.float32, device=device)
    silu_mul_kernel[(131072,)](x, mul, num_warps=4, enable_fp_fusion=False)
    return mul


def ok_run(self, device, x):
    mul = launch_silu_mul(device, x)
    return mul


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (16384, 8192), (8192, 1), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (x,)
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('b106f7a9326b25697c519bb87eec9d37','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        gate, value = x.chunk(2, dim=-1)
        return nn.functional.silu(gate) * value


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Pointwise over 67108864 elements.
# Computes silu, mul.
# Schedule: block_cols=1024, block_rows=1, columns=0, warps=4.
@triton.jit
def silu_mul_kernel(x_ptr, mul_ptr):
    BLOCK: tl.constexpr = 1024
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x_0 = tl.load(x_ptr + (index // 4096 * 8192 + index % 4096))
    sigmoid_1 = 1 / (1 + tl.exp(-x_0))
    mul_2 = x_0 * sigmoid_1
    x_3 = tl.load(x_ptr + (index // 4096 * 8192 + index % 4096 + 4096))
    mul_4 = mul_2 * x_3
    tl.store(mul_ptr + index, mul_4)


def launch_silu_mul(device, x):
    mul = torch.empty_strided((16384, 4096), (4096, 1), dtype=torch.float32, device=device)
    silu_mul_kernel[(65536,)](x, mul, num_warps=4, enable_fp_fusion=False)
    return mul


def ok_run(self, device, x):
    mul = launch_silu_mul(device, x)
    return mul


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (16384, 8192), (8192, 1), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (x,)
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('0fe6f45217ed80a0948bd93f7091c500','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        gate, value = x.chunk(2, dim=-1)
        return nn.functional.silu(gate) * value


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Pointwise over 67108864 elements.
# Computes silu, mul.
# Schedule: block_cols=4096, block_rows=1, columns=0, warps=8.
@triton.jit
def silu_mul_kernel(x_ptr, mul_ptr):
    BLOCK: tl.constexpr = 4096
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x_0 = tl.load(x_ptr + (index // 4096 * 8192 + index % 4096))
    sigmoid_1 = 1 / (1 + tl.exp(-x_0))
    mul_2 = x_0 * sigmoid_1
    x_3 = tl.load(x_ptr + (index // 4096 * 8192 + index % 4096 + 4096))
    mul_4 = mul_2 * x_3
    tl.store(mul_ptr + index, mul_4)


def launch_silu_mul(device, x):
    mul = torch.empty_strided((16384, 4096), (4096, 1), dtype=torch.float32, device=device)
    silu_mul_kernel[(16384,)](x, mul, num_warps=8, enable_fp_fusion=False)
    return mul


def ok_run(self, device, x):
    mul = launch_silu_mul(device, x)
    return mul


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (16384, 8192), (8192, 1), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (x,)
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('2489799a4aa58ef30a1eb344576422c4','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        gate, value = x.chunk(2, dim=-1)
        return nn.functional.silu(gate) * value


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


class ModelNew(Model):
    """The reference itself: no kernel was found to be faster."""
');
INSERT INTO "sources" VALUES('26dfa47da856a52edf0655c0d88b5179','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def forward(self, scores, is_padding):
        return (scores * self.scale).masked_fill(is_padding, -1e9).softmax(dim=-1)


def matches_trace(self, scores, is_padding):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(scores, torch.Tensor)
            and isinstance(is_padding, torch.Tensor)
            and type(self.scale) is float and self.scale == 0.125
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


@triton.jit
def ok_finite_or_zero(x):
    return tl.where(tl.abs(x) == float("inf"), 0.0, x)


@triton.jit
def ok_fold_softmax(peak, total):
    row_peak = tl.max(peak, 1, keep_dims=True)
    rescaled = total * tl.exp(peak - ok_finite_or_zero(row_peak))
    return row_peak, tl.sum(rescaled, 1, keep_dims=True)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 131072 rows of 1024.
# Computes mul, masked_fill, softmax.
# Schedule: block_cols=1024, block_rows=2, splits=1, warps=4.
@triton.jit
def mul_masked_fill_softmax_kernel(is_padding_ptr, scores_ptr, softmax_ptr):
    BLOCK_ROWS: tl.constexpr = 2
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    is_padding_0 = tl.load(is_padding_ptr + (row // 16384 * 1024 + col))
    scores_1 = tl.load(scores_ptr + (row * 1024 + col))
    mul_2 = scores_1 * 0.125
    where_3 = tl.where(is_padding_0, -1000000000.0, mul_2)
    peak_r0 = where_3
    exp_sum_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 1, tl.float32)
    peak_r0, exp_sum_r0 = ok_fold_softmax(peak_r0, exp_sum_r0)
    sub_4 = where_3 - peak_r0
    exp_5 = tl.exp(sub_4)
    sub_6 = peak_r0 - peak_r0
    add_7 = exp_sum_r0 + sub_6
    div_8 = tl.div_rn(1.0, add_7)
    mul_9 = exp_5 * div_8
    tl.store(softmax_ptr + (row * 1024 + col), mul_9)


def launch_mul_masked_fill_softmax(device, is_padding, scores):
    softmax = torch.empty_strided(
        (8, 16, 1024, 1024),
        (16777216, 1048576, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    mul_masked_fill_softmax_kernel[(65536,)](
        is_padding,
        scores,
        softmax,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return softmax


def ok_run(self, device, scores, is_padding):
    softmax = launch_mul_masked_fill_softmax(device, is_padding, scores)
    return softmax


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("scores", torch.float32, (8, 16, 1024, 1024), (16777216, 1048576, 1024, 1), False),
    ("is_padding", torch.bool, (8, 1, 1, 1024), (1024, 1024, 1024, 1), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, scores, is_padding):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, scores, is_padding):
            ok_tensors = (scores, is_padding)
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(scores, is_padding)
');
INSERT INTO "sources" VALUES('008b582f39e24ea750c1662e7f5551b8','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def forward(self, scores, is_padding):
        return (scores * self.scale).masked_fill(is_padding, -1e9).softmax(dim=-1)


def matches_trace(self, scores, is_padding):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(scores, torch.Tensor)
            and isinstance(is_padding, torch.Tensor)
            and type(self.scale) is float and self.scale == 0.125
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


@triton.jit
def ok_finite_or_zero(x):
    return tl.where(tl.abs(x) == float("inf"), 0.0, x)


@triton.jit
def ok_fold_softmax(peak, total):
    row_peak = tl.max(peak, 1, keep_dims=True)
    rescaled = total * tl.exp(peak - ok_finite_or_zero(row_peak))
    return row_peak, tl.sum(rescaled, 1, keep_dims=True)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 131072 rows of 1024.
# Computes mul, masked_fill, softmax.
# Schedule: block_cols=1024, block_rows=4, splits=1, warps=4.
@triton.jit
def mul_masked_fill_softmax_kernel(is_padding_ptr, scores_ptr, softmax_ptr):
    BLOCK_ROWS: tl.constexpr = 4
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    is_padding_0 = tl.load(is_padding_ptr + (row // 16384 * 1024 + col))
    scores_1 = tl.load(scores_ptr + (row * 1024 + col))
    mul_2 = scores_1 * 0.125
    where_3 = tl.where(is_padding_0, -1000000000.0, mul_2)
    peak_r0 = where_3
    exp_sum_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 1, tl.float32)
    peak_r0, exp_sum_r0 = ok_fold_softmax(peak_r0, exp_sum_r0)
    sub_4 = where_3 - peak_r0
    exp_5 = tl.exp(sub_4)
    sub_6 = peak_r0 - peak_r0
    add_7 = exp_sum_r0 + sub_6
    div_8 = tl.div_rn(1.0, add_7)
    mul_9 = exp_5 * div_8
    tl.store(softmax_ptr + (row * 1024 + col), mul_9)


def launch_mul_masked_fill_softmax(device, is_padding, scores):
    softmax = torch.empty_strided(
        (8, 16, 1024, 1024),
        (16777216, 1048576, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    mul_masked_fill_softmax_kernel[(32768,)](
        is_padding,
        scores,
        softmax,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return softmax


def ok_run(self, device, scores, is_padding):
    softmax = launch_mul_masked_fill_softmax(device, is_padding, scores)
    return softmax


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("scores", torch.float32, (8, 16, 1024, 1024), (16777216, 1048576, 1024, 1), False),
    ("is_padding", torch.bool, (8, 1, 1, 1024), (1024, 1024, 1024, 1), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, scores, is_padding):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, scores, is_padding):
            ok_tensors = (scores, is_padding)
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(scores, is_padding)
');
INSERT INTO "sources" VALUES('185f4a32d59ca43e20afa2e2a37355a2','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def forward(self, scores, is_padding):
        return (scores * self.scale).masked_fill(is_padding, -1e9).softmax(dim=-1)


def matches_trace(self, scores, is_padding):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(scores, torch.Tensor)
            and isinstance(is_padding, torch.Tensor)
            and type(self.scale) is float and self.scale == 0.125
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl


@triton.jit
def ok_finite_or_zero(x):
    return tl.where(tl.abs(x) == float("inf"), 0.0, x)


@triton.jit
def ok_fold_softmax(peak, total):
    row_peak = tl.max(peak, 1, keep_dims=True)
    rescaled = total * tl.exp(peak - ok_finite_or_zero(row_peak))
    return row_peak, tl.sum(rescaled, 1, keep_dims=True)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 131072 rows of 1024.
# Computes mul, masked_fill, softmax.
# Schedule: block_cols=1024, block_rows=1, splits=1, warps=4.
@triton.jit
def mul_masked_fill_softmax_kernel(is_padding_ptr, scores_ptr, softmax_ptr):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    is_padding_0 = tl.load(is_padding_ptr + (row // 16384 * 1024 + col))
    scores_1 = tl.load(scores_ptr + (row * 1024 + col))
    mul_2 = scores_1 * 0.125
    where_3 = tl.where(is_padding_0, -1000000000.0, mul_2)
    peak_r0 = where_3
    exp_sum_r0 = tl.full((BLOCK_ROWS, BLOCK_COLS), 1, tl.float32)
    peak_r0, exp_sum_r0 = ok_fold_softmax(peak_r0, exp_sum_r0)
    sub_4 = where_3 - peak_r0
    exp_5 = tl.exp(sub_4)
    sub_6 = peak_r0 - peak_r0
    add_7 = exp_sum_r0 + sub_6
    div_8 = tl.div_rn(1.0, add_7)
    mul_9 = exp_5 * div_8
    tl.store(softmax_ptr + (row * 1024 + col), mul_9)


def launch_mul_masked_fill_softmax(device, is_padding, scores):
    softmax = torch.empty_strided(
        (8, 16, 1024, 1024),
        (16777216, 1048576, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    mul_masked_fill_softmax_kernel[(131072,)](
        is_padding,
        scores,
        softmax,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return softmax


def ok_run(self, device, scores, is_padding):
    softmax = launch_mul_masked_fill_softmax(device, is_padding, scores)
    return softmax


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("scores", torch.float32, (8, 16, 1024, 1024), (16777216, 1048576, 1024, 1), False),
    ("is_padding", torch.bool, (8, 1, 1, 1024), (1024, 1024, 1024, 1), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, scores, is_padding):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, scores, is_padding):
            ok_tensors = (scores, is_padding)
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(scores, is_padding)
');
INSERT INTO "sources" VALUES('5c61991c52b696182e3cf3a00ab8cb97','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def forward(self, scores, is_padding):
        return (scores * self.scale).masked_fill(is_padding, -1e9).softmax(dim=-1)


def matches_trace(self, scores, is_padding):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(scores, torch.Tensor)
            and isinstance(is_padding, torch.Tensor)
            and type(self.scale) is float and self.scale == 0.125
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


class ModelNew(Model):
    """The reference itself: no kernel was found to be faster."""
');
INSERT INTO "sources" VALUES('f324813a9ac19ab6baa971fabfd1a812','// A warp normalizes one row.
__global__ void rms_norm(const float* x, const float* gain, float* y, int rows, int columns) {
  const long long row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  if (row >= rows) return;
  x += row * columns;
  y += row * columns;

  float squares = 0;
  for (int i = lane; i < columns; i += 32) squares += x[i] * x[i];
  for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0u, squares, lanes);
  const float scale = rsqrtf(squares / columns + 1e-6f);
  for (int i = lane; i < columns; i += 32) y[i] = x[i] * scale * gain[i];
}
');
INSERT INTO "sources" VALUES('f8b9a2504cd999f3dce1d451d2bcd9a7','// A warp normalizes one row, four values to an access.
__global__ void rms_norm(const float4* x, const float4* gain, float4* y, int rows, int columns) {
  const long long row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
  const int lane = threadIdx.x % 32, quads = columns / 4;
  if (row >= rows) return;
  x += row * quads;
  y += row * quads;

  float squares = 0;
  for (int i = lane; i < quads; i += 32) {
    const float4 v = x[i];
    squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0u, squares, lanes);
  const float scale = rsqrtf(squares / columns + 1e-6f);
  for (int i = lane; i < quads; i += 32) {
    const float4 v = x[i], g = gain[i];
    y[i] = make_float4(v.x * scale * g.x, v.y * scale * g.y, v.z * scale * g.z, v.w * scale * g.w);
  }
}
');
INSERT INTO "sources" VALUES('bd88a255c73e62f3875bff06fe440b6f','// A warp normalizes one row, four values to an access, and holds the row in registers meanwhile.
__global__ void rms_norm(const float4* x, const float4* gain, float4* y, int rows, int columns) {
  const long long row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
  const int lane = threadIdx.x % 32, quads = columns / 4;
  if (row >= rows) return;
  x += row * quads;
  y += row * quads;

  constexpr int kHeld = 8;  // by each lane, so up to 1024 columns
  float4 held[kHeld];
  float squares = 0;
#pragma unroll
  for (int k = 0; k < kHeld; ++k) {
    const int i = lane + 32 * k;
    const float4 v = held[k] = i < quads ? x[i] : make_float4(0, 0, 0, 0);
    squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0u, squares, lanes);
  const float scale = rsqrtf(squares / columns + 1e-6f);
#pragma unroll
  for (int k = 0; k < kHeld; ++k) {
    const int i = lane + 32 * k;
    if (i >= quads) break;
    const float4 v = held[k], g = gain[i];
    y[i] = make_float4(v.x * scale * g.x, v.y * scale * g.y, v.z * scale * g.z, v.w * scale * g.w);
  }
}
');
INSERT INTO "sources" VALUES('3c102ad5dde9f90fb91179f125d068f3','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (1024,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and type(linear := self.up) is torch.nn.Linear
            and not (linear._forward_pre_hooks or linear._forward_hooks)
            and isinstance(linear.weight, torch.Tensor)
            and isinstance(linear.bias, torch.Tensor)
            and ''forward'' not in linear.__dict__
            and type(linear_1 := self.down) is torch.nn.Linear
            and not (linear_1._forward_pre_hooks or linear_1._forward_hooks)
            and isinstance(linear_1.weight, torch.Tensor)
            and isinstance(linear_1.bias, torch.Tensor)
            and ''forward'' not in linear_1.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def ok_one_plus_erf(x):
    """Within 2e-7, from a minimax polynomial for log2(erfc(|x|))."""
    size = tl.abs(x)
    power = tl.fma(size, -2.99907188e-05, 0.000331651274)
    power = tl.fma(power, size, -0.00115965388)
    power = tl.fma(power, size, -0.00125139009)
    power = tl.fma(power, size, 0.0286174957)
    power = tl.fma(power, size, -0.148623794)
    power = tl.fma(power, size, -0.918391228)
    tail = tl.exp2(tl.fma(power, size, -1.62791002) * size)
    return tl.where(x > 0, 2 - tail, tail)


@triton.jit
def ok_larger(a, b):
    return tl.maximum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_smaller(a, b):
    return tl.minimum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_fold_extreme(x, LARGEST: tl.constexpr):
    """Each row''s largest or smallest value, or NaN if it has one."""
    if LARGEST:
        best = tl.reduce(x, -1, ok_larger, keep_dims=True)
    else:
        best = tl.reduce(x, -1, ok_smaller, keep_dims=True)
    return best


@triton.jit
def ok_moments(x, present, count):
    mean = tl.sum(tl.where(present, x, 0.0), -1, keep_dims=True) / count
    apart = tl.where(present, x - mean, 0.0)
    return tl.zeros_like(mean) + count, mean, tl.sum(apart * apart, -1, keep_dims=True)


@triton.jit
def ok_tile_of(tile, TILES_M: tl.constexpr, TILES_N: tl.constexpr):
    """Walks bands of eight rows of tiles, so that neighbours share operands in L2."""
    band = tile // (8 * TILES_N)
    height = tl.minimum(TILES_M - band * 8, 8)
    within = tile % (8 * TILES_N)
    return band * 8 + within % height, within // height


@triton.jit
def ok_split_scale(largest, EXPONENT: tl.constexpr):
    """The power of two that brings `largest` to [2^EXPONENT, 2^(EXPONENT + 1)).

    It stays within 2^-60 and 2^60, so that the product of two is exact.
    """
    exponent = 254 + EXPONENT - ((largest.to(tl.int32, bitcast=True) >> 23) & 255)
    return (tl.minimum(tl.maximum(exponent, 67), 187) << 23).to(tl.float32, bitcast=True)


@triton.jit
def ok_inverse_scale(scale):
    return ((254 << 23) - scale.to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)


@triton.jit
def ok_doubtful_lines(largest, smallest, vanished, ENOUGH: tl.constexpr):
    too_small = (largest < ENOUGH) & ((largest > 0) | vanished) & (smallest < float("inf"))
    return tl.max((too_small | (largest == float("inf"))).to(tl.int32)) > 0


@triton.jit
def ok_split_failed(product, row_smallest, column_smallest, ENOUGH: tl.constexpr):
    """Whether a tile of scaled fp16 products is less accurate than fp32 would be.

    Two fp16 halves hold 20 bits or more of a scaled value above 2^-5, and nothing of one below
    2^-24. Where an operand has a smaller value, or overflowed, every row and column of the tile
    must be finite and reach ENOUGH, which dwarfs all that can have been lost.
    """
    smallest = tl.minimum(tl.min(row_smallest), tl.min(column_smallest))
    failed = smallest < 2.0**-5
    if failed:
        size = tl.where(product == product, tl.abs(product), float("inf"))
        vanished = smallest < 2.0**-24
        rows = ok_doubtful_lines(tl.max(size, 1, keep_dims=True), row_smallest, vanished, ENOUGH)
        columns = tl.max(size, 0, keep_dims=True)
        failed = rows | ok_doubtful_lines(columns, column_smallest, vanished, ENOUGH)
    return failed


def ok_descriptor(tensor, shape, strides, block):
    if tensor.data_ptr() % 16:  # the copy engine needs an aligned start
        span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides))
        tensor = tensor.as_strided((span,), (1,)).clone()
    return TensorDescriptor(tensor, shape, strides, block)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 8192 rows of 1024.
# Computes layer_norm, linear.
# Schedule: block_cols=1024, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def layer_norm_linear_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_high_ptr,
    layer_norm_low_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 1024) + col)
    count_r0, mean_r0, deviations_r0 = ok_moments(x_0, True, 1024)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.0009765625
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    abs_10 = tl.abs(add_9)
    max_r1 = abs_10
    max_r1 = ok_fold_extreme(max_r1, True)
    eq_11 = add_9 == 0.0
    where_12 = tl.where(eq_11, float("inf"), abs_10)
    min_r2 = where_12
    min_r2 = ok_fold_extreme(min_r2, False)
    tl.store(layer_norm_mean_ptr + row, mean_r0)
    tl.store(layer_norm_saved_ptr + row, rsqrt_4)
    split_scale_13 = ok_split_scale(max_r1, 14)
    tl.store(layer_norm_scale_ptr + row, split_scale_13)
    mul_14 = max_r1 * split_scale_13
    lt_15 = mul_14 < 65504.0
    mul_16 = min_r2 * split_scale_13
    where_17 = tl.where(lt_15, mul_16, 0.0)
    tl.store(layer_norm_smallest_ptr + row, where_17)
    mul_18 = add_9 * split_scale_13
    cast_19 = mul_18.to(tl.float16).to(tl.float32)
    tl.store(layer_norm_high_ptr + (row * 1024) + col, cast_19)
    sub_20 = mul_18 - cast_19
    tl.store(layer_norm_low_ptr + (row * 1024) + col, sub_20)


def launch_layer_norm_linear(device, x, norm_weight, norm_bias):
    layer_norm_mean = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_saved = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_high = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_low = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_scale = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_linear_kernel[(8192,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest


# Reduction of 4096 rows of 1024.
# Computes linear.
# Schedule: block_cols=1024, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_up_weight_kernel(
    up_weight_ptr,
    up_weight_high_ptr,
    up_weight_low_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    up_weight_0 = tl.load(up_weight_ptr + (row * 1024) + col)
    abs_1 = tl.abs(up_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = up_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(up_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(up_weight_smallest_ptr + row, where_8)
    mul_9 = up_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(up_weight_high_ptr + (row * 1024) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(up_weight_low_ptr + (row * 1024) + col, sub_11)


def launch_prepare_up_weight(device, up_weight):
    up_weight_high = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_low = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_scale = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    up_weight_smallest = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_up_weight_kernel[(4096,)](
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest


# Matmul of 8192 x 4096 x 1024 (m, n, k), batch 1, in fp16x3.
# Computes layer_norm, linear, gelu.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def layer_norm_linear_gelu_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
    up_weight_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
    up_bias_ptr,
    gelu_saved_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 2048, 64, 32)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 1024
    left_scale = tl.load(layer_norm_scale_ptr + m)
    left_smallest = tl.load(layer_norm_smallest_ptr + m)
    right_scale = tl.load(up_weight_scale_ptr + n)
    right_smallest = tl.load(up_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 131072.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            x_0 = tl.load(x_ptr + (m * 1024 + left_k))
            layer_norm_mean_1 = tl.load(layer_norm_mean_ptr + m)
            sub_2 = x_0 - layer_norm_mean_1
            layer_norm_saved_3 = tl.load(layer_norm_saved_ptr + m)
            mul_4 = sub_2 * layer_norm_saved_3
            norm_weight_5 = tl.load(norm_weight_ptr + left_k)
            mul_6 = mul_4 * norm_weight_5
            norm_bias_7 = tl.load(norm_bias_ptr + left_k)
            add_8 = mul_6 + norm_bias_7
            left = add_8
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(up_weight_ptr + (n * 1024 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    up_bias_9 = tl.load(up_bias_ptr + n)
    add_10 = product + up_bias_9
    mul_11 = add_10 * 0.5
    mul_12 = add_10 * 0.7071067811865476
    one_plus_erf_13 = ok_one_plus_erf(mul_12)
    mul_14 = mul_11 * one_plus_erf_13
    tl.store(gelu_saved_ptr + (m * 4096 + n), mul_14)


def launch_layer_norm_linear_gelu(
    device,
    x,
    layer_norm_mean,
    layer_norm_saved,
    norm_weight,
    norm_bias,
    layer_norm_high,
    layer_norm_low,
    layer_norm_scale,
    layer_norm_smallest,
    up_weight,
    up_weight_high,
    up_weight_low,
    up_weight_scale,
    up_weight_smallest,
    up_bias,
):
    gelu_saved = torch.empty_strided((8192, 4096), (4096, 1), dtype=torch.float32, device=device)
    layer_norm_linear_gelu_kernel[(2048,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
        gelu_saved,
        ok_descriptor(layer_norm_high, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(layer_norm_low, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_high, (4096, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_low, (4096, 1024), (1024, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return gelu_saved


# Reduction of 8192 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=8.
@triton.jit
def prepare_gelu_kernel(
    gelu_saved_ptr,
    gelu_high_ptr,
    gelu_low_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    gelu_saved_0 = tl.load(gelu_saved_ptr + (row * 4096) + col)
    abs_1 = tl.abs(gelu_saved_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = gelu_saved_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(gelu_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(gelu_smallest_ptr + row, where_8)
    mul_9 = gelu_saved_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(gelu_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(gelu_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_gelu(device, gelu_saved):
    gelu_high = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_low = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_scale = torch.empty_strided((1, 8192, 1), (8192, 1, 1), dtype=torch.float32, device=device)
    gelu_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_gelu_kernel[(8192,)](
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        num_warps=8,
        enable_fp_fusion=False,
    )
    return gelu_high, gelu_low, gelu_scale, gelu_smallest


# Reduction of 1024 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_down_weight_kernel(
    down_weight_ptr,
    down_weight_high_ptr,
    down_weight_low_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    down_weight_0 = tl.load(down_weight_ptr + (row * 4096) + col)
    abs_1 = tl.abs(down_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = down_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(down_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(down_weight_smallest_ptr + row, where_8)
    mul_9 = down_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(down_weight_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(down_weight_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_down_weight(device, down_weight):
    down_weight_high = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_low = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_scale = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    down_weight_smallest = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_down_weight_kernel[(1024,)](
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest


# Matmul of 8192 x 1024 x 4096 (m, n, k), batch 1, in fp16x3.
# Computes linear_1, add.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def linear_add_kernel(
    gelu_saved_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
    down_weight_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
    x_ptr,
    down_bias_ptr,
    add_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 512, 64, 8)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 4096
    left_scale = tl.load(gelu_scale_ptr + m)
    left_smallest = tl.load(gelu_smallest_ptr + m)
    right_scale = tl.load(down_weight_scale_ptr + n)
    right_smallest = tl.load(down_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 262144.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            left = tl.load(gelu_saved_ptr + (m * 4096 + left_k))
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(down_weight_ptr + (n * 4096 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    x_0 = tl.load(x_ptr + (m * 1024 + n))
    down_bias_1 = tl.load(down_bias_ptr + n)
    add_2 = product + down_bias_1
    add_3 = x_0 + add_2
    tl.store(add_ptr + (m * 1024 + n), add_3)


def launch_linear_add(
    device,
    gelu_saved,
    gelu_high,
    gelu_low,
    gelu_scale,
    gelu_smallest,
    down_weight,
    down_weight_high,
    down_weight_low,
    down_weight_scale,
    down_weight_smallest,
    x,
    down_bias,
):
    add = torch.empty_strided((8192, 1024), (1024, 1), dtype=torch.float32, device=device)
    linear_add_kernel[(512,)](
        gelu_saved,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
        add,
        ok_descriptor(gelu_high, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(gelu_low, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_high, (1024, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_low, (1024, 4096), (4096, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return add


def ok_run(self, device, x, norm_weight, norm_bias, up_weight, up_bias, down_weight, down_bias):
    layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest = launch_layer_norm_linear(
        device,
        x,
        norm_weight,
        norm_bias,
    )
    up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest = launch_prepare_up_weight(
        device,
        up_weight,
    )
    gelu_saved = launch_layer_norm_linear_gelu(
        device,
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
    )
    del layer_norm_high, layer_norm_low, layer_norm_mean, layer_norm_saved, layer_norm_scale, layer_norm_smallest, up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest
    gelu_high, gelu_low, gelu_scale, gelu_smallest = launch_prepare_gelu(device, gelu_saved)
    down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest = launch_prepare_down_weight(
        device,
        down_weight,
    )
    add = launch_linear_add(
        device,
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
    )
    del down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest, gelu_high, gelu_low, gelu_saved, gelu_scale, gelu_smallest
    return add


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (8192, 1024), (1024, 1), False),
    ("norm_weight", torch.float32, (1024,), (1,), False),
    ("norm_bias", torch.float32, (1024,), (1,), False),
    ("up_weight", torch.float32, (4096, 1024), (1024, 1), False),
    ("up_bias", torch.float32, (4096,), (1,), False),
    ("down_weight", torch.float32, (1024, 4096), (4096, 1), False),
    ("down_bias", torch.float32, (1024,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (
                x,
                self.norm.weight,
                self.norm.bias,
                self.up.weight,
                self.up.bias,
                self.down.weight,
                self.down.bias,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('48f60b2627e36df34a33f6351c63bc5b','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (1024,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and type(linear := self.up) is torch.nn.Linear
            and not (linear._forward_pre_hooks or linear._forward_hooks)
            and isinstance(linear.weight, torch.Tensor)
            and isinstance(linear.bias, torch.Tensor)
            and ''forward'' not in linear.__dict__
            and type(linear_1 := self.down) is torch.nn.Linear
            and not (linear_1._forward_pre_hooks or linear_1._forward_hooks)
            and isinstance(linear_1.weight, torch.Tensor)
            and isinstance(linear_1.bias, torch.Tensor)
            and ''forward'' not in linear_1.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def ok_one_plus_erf(x):
    """Within 2e-7, from a minimax polynomial for log2(erfc(|x|))."""
    size = tl.abs(x)
    power = tl.fma(size, -2.99907188e-05, 0.000331651274)
    power = tl.fma(power, size, -0.00115965388)
    power = tl.fma(power, size, -0.00125139009)
    power = tl.fma(power, size, 0.0286174957)
    power = tl.fma(power, size, -0.148623794)
    power = tl.fma(power, size, -0.918391228)
    tail = tl.exp2(tl.fma(power, size, -1.62791002) * size)
    return tl.where(x > 0, 2 - tail, tail)


@triton.jit
def ok_larger(a, b):
    return tl.maximum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_smaller(a, b):
    return tl.minimum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_fold_extreme(x, LARGEST: tl.constexpr):
    """Each row''s largest or smallest value, or NaN if it has one."""
    if LARGEST:
        best = tl.reduce(x, -1, ok_larger, keep_dims=True)
    else:
        best = tl.reduce(x, -1, ok_smaller, keep_dims=True)
    return best


@triton.jit
def ok_moments(x, present, count):
    mean = tl.sum(tl.where(present, x, 0.0), -1, keep_dims=True) / count
    apart = tl.where(present, x - mean, 0.0)
    return tl.zeros_like(mean) + count, mean, tl.sum(apart * apart, -1, keep_dims=True)


@triton.jit
def ok_tile_of(tile, TILES_M: tl.constexpr, TILES_N: tl.constexpr):
    """Walks bands of eight rows of tiles, so that neighbours share operands in L2."""
    band = tile // (8 * TILES_N)
    height = tl.minimum(TILES_M - band * 8, 8)
    within = tile % (8 * TILES_N)
    return band * 8 + within % height, within // height


@triton.jit
def ok_split_scale(largest, EXPONENT: tl.constexpr):
    """The power of two that brings `largest` to [2^EXPONENT, 2^(EXPONENT + 1)).

    It stays within 2^-60 and 2^60, so that the product of two is exact.
    """
    exponent = 254 + EXPONENT - ((largest.to(tl.int32, bitcast=True) >> 23) & 255)
    return (tl.minimum(tl.maximum(exponent, 67), 187) << 23).to(tl.float32, bitcast=True)


@triton.jit
def ok_inverse_scale(scale):
    return ((254 << 23) - scale.to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)


@triton.jit
def ok_doubtful_lines(largest, smallest, vanished, ENOUGH: tl.constexpr):
    too_small = (largest < ENOUGH) & ((largest > 0) | vanished) & (smallest < float("inf"))
    return tl.max((too_small | (largest == float("inf"))).to(tl.int32)) > 0


@triton.jit
def ok_split_failed(product, row_smallest, column_smallest, ENOUGH: tl.constexpr):
    """Whether a tile of scaled fp16 products is less accurate than fp32 would be.

    Two fp16 halves hold 20 bits or more of a scaled value above 2^-5, and nothing of one below
    2^-24. Where an operand has a smaller value, or overflowed, every row and column of the tile
    must be finite and reach ENOUGH, which dwarfs all that can have been lost.
    """
    smallest = tl.minimum(tl.min(row_smallest), tl.min(column_smallest))
    failed = smallest < 2.0**-5
    if failed:
        size = tl.where(product == product, tl.abs(product), float("inf"))
        vanished = smallest < 2.0**-24
        rows = ok_doubtful_lines(tl.max(size, 1, keep_dims=True), row_smallest, vanished, ENOUGH)
        columns = tl.max(size, 0, keep_dims=True)
        failed = rows | ok_doubtful_lines(columns, column_smallest, vanished, ENOUGH)
    return failed


def ok_descriptor(tensor, shape, strides, block):
    if tensor.data_ptr() % 16:  # the copy engine needs an aligned start
        span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides))
        tensor = tensor.as_strided((span,), (1,)).clone()
    return TensorDescriptor(tensor, shape, strides, block)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 8192 rows of 1024.
# Computes layer_norm, linear.
# Schedule: block_cols=1024, block_rows=2, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def layer_norm_linear_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_high_ptr,
    layer_norm_low_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 2
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 1024) + col)
    count_r0, mean_r0, deviations_r0 = ok_moments(x_0, True, 1024)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.0009765625
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    abs_10 = tl.abs(add_9)
    max_r1 = abs_10
    max_r1 = ok_fold_extreme(max_r1, True)
    eq_11 = add_9 == 0.0
    where_12 = tl.where(eq_11, float("inf"), abs_10)
    min_r2 = where_12
    min_r2 = ok_fold_extreme(min_r2, False)
    tl.store(layer_norm_mean_ptr + row, mean_r0)
    tl.store(layer_norm_saved_ptr + row, rsqrt_4)
    split_scale_13 = ok_split_scale(max_r1, 14)
    tl.store(layer_norm_scale_ptr + row, split_scale_13)
    mul_14 = max_r1 * split_scale_13
    lt_15 = mul_14 < 65504.0
    mul_16 = min_r2 * split_scale_13
    where_17 = tl.where(lt_15, mul_16, 0.0)
    tl.store(layer_norm_smallest_ptr + row, where_17)
    mul_18 = add_9 * split_scale_13
    cast_19 = mul_18.to(tl.float16).to(tl.float32)
    tl.store(layer_norm_high_ptr + (row * 1024) + col, cast_19)
    sub_20 = mul_18 - cast_19
    tl.store(layer_norm_low_ptr + (row * 1024) + col, sub_20)


def launch_layer_norm_linear(device, x, norm_weight, norm_bias):
    layer_norm_mean = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_saved = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_high = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_low = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_scale = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_linear_kernel[(4096,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest


# Reduction of 4096 rows of 1024.
# Computes linear.
# Schedule: block_cols=1024, block_rows=2, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_up_weight_kernel(
    up_weight_ptr,
    up_weight_high_ptr,
    up_weight_low_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 2
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    up_weight_0 = tl.load(up_weight_ptr + (row * 1024) + col)
    abs_1 = tl.abs(up_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = up_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(up_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(up_weight_smallest_ptr + row, where_8)
    mul_9 = up_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(up_weight_high_ptr + (row * 1024) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(up_weight_low_ptr + (row * 1024) + col, sub_11)


def launch_prepare_up_weight(device, up_weight):
    up_weight_high = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_low = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_scale = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    up_weight_smallest = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_up_weight_kernel[(2048,)](
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest


# Matmul of 8192 x 4096 x 1024 (m, n, k), batch 1, in fp16x3.
# Computes layer_norm, linear, gelu.
# Schedule: block_k=32, block_m=64, block_n=128, chunk=512, registers=0, splits=1,
#   stages=4, swap=0, tma=1, warps=4.
@triton.jit
def layer_norm_linear_gelu_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
    up_weight_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
    up_bias_ptr,
    gelu_saved_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 64
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 32
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 4096, 128, 32)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 1024
    left_scale = tl.load(layer_norm_scale_ptr + m)
    left_smallest = tl.load(layer_norm_smallest_ptr + m)
    right_scale = tl.load(up_weight_scale_ptr + n)
    right_smallest = tl.load(up_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 131072.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            x_0 = tl.load(x_ptr + (m * 1024 + left_k))
            layer_norm_mean_1 = tl.load(layer_norm_mean_ptr + m)
            sub_2 = x_0 - layer_norm_mean_1
            layer_norm_saved_3 = tl.load(layer_norm_saved_ptr + m)
            mul_4 = sub_2 * layer_norm_saved_3
            norm_weight_5 = tl.load(norm_weight_ptr + left_k)
            mul_6 = mul_4 * norm_weight_5
            norm_bias_7 = tl.load(norm_bias_ptr + left_k)
            add_8 = mul_6 + norm_bias_7
            left = add_8
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(up_weight_ptr + (n * 1024 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    up_bias_9 = tl.load(up_bias_ptr + n)
    add_10 = product + up_bias_9
    mul_11 = add_10 * 0.5
    mul_12 = add_10 * 0.7071067811865476
    one_plus_erf_13 = ok_one_plus_erf(mul_12)
    mul_14 = mul_11 * one_plus_erf_13
    tl.store(gelu_saved_ptr + (m * 4096 + n), mul_14)


def launch_layer_norm_linear_gelu(
    device,
    x,
    layer_norm_mean,
    layer_norm_saved,
    norm_weight,
    norm_bias,
    layer_norm_high,
    layer_norm_low,
    layer_norm_scale,
    layer_norm_smallest,
    up_weight,
    up_weight_high,
    up_weight_low,
    up_weight_scale,
    up_weight_smallest,
    up_bias,
):
    gelu_saved = torch.empty_strided((8192, 4096), (4096, 1), dtype=torch.float32, device=device)
    layer_norm_linear_gelu_kernel[(4096,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
        gelu_saved,
        ok_descriptor(layer_norm_high, (8192, 1024), (1024, 1), (64, 32)),
        ok_descriptor(layer_norm_low, (8192, 1024), (1024, 1), (64, 32)),
        ok_descriptor(up_weight_high, (4096, 1024), (1024, 1), (128, 32)),
        ok_descriptor(up_weight_low, (4096, 1024), (1024, 1), (128, 32)),
        num_warps=4,
        num_stages=4,
        enable_fp_fusion=False,
    )
    return gelu_saved


# Reduction of 8192 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=16.
@triton.jit
def prepare_gelu_kernel(
    gelu_saved_ptr,
    gelu_high_ptr,
    gelu_low_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    gelu_saved_0 = tl.load(gelu_saved_ptr + (row * 4096) + col)
    abs_1 = tl.abs(gelu_saved_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = gelu_saved_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(gelu_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(gelu_smallest_ptr + row, where_8)
    mul_9 = gelu_saved_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(gelu_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(gelu_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_gelu(device, gelu_saved):
    gelu_high = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_low = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_scale = torch.empty_strided((1, 8192, 1), (8192, 1, 1), dtype=torch.float32, device=device)
    gelu_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_gelu_kernel[(8192,)](
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        num_warps=16,
        enable_fp_fusion=False,
    )
    return gelu_high, gelu_low, gelu_scale, gelu_smallest


# Reduction of 1024 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=8.
@triton.jit
def prepare_down_weight_kernel(
    down_weight_ptr,
    down_weight_high_ptr,
    down_weight_low_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    down_weight_0 = tl.load(down_weight_ptr + (row * 4096) + col)
    abs_1 = tl.abs(down_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = down_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(down_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(down_weight_smallest_ptr + row, where_8)
    mul_9 = down_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(down_weight_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(down_weight_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_down_weight(device, down_weight):
    down_weight_high = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_low = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_scale = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    down_weight_smallest = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_down_weight_kernel[(1024,)](
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        num_warps=8,
        enable_fp_fusion=False,
    )
    return down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest


# Matmul of 8192 x 1024 x 4096 (m, n, k), batch 1, in fp16x3.
# Computes linear_1, add.
# Schedule: block_k=32, block_m=64, block_n=128, chunk=512, registers=0, splits=1,
#   stages=4, swap=0, tma=1, warps=4.
@triton.jit
def linear_add_kernel(
    gelu_saved_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
    down_weight_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
    x_ptr,
    down_bias_ptr,
    add_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 64
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 32
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 1024, 128, 8)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 4096
    left_scale = tl.load(gelu_scale_ptr + m)
    left_smallest = tl.load(gelu_smallest_ptr + m)
    right_scale = tl.load(down_weight_scale_ptr + n)
    right_smallest = tl.load(down_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 262144.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            left = tl.load(gelu_saved_ptr + (m * 4096 + left_k))
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(down_weight_ptr + (n * 4096 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    x_0 = tl.load(x_ptr + (m * 1024 + n))
    down_bias_1 = tl.load(down_bias_ptr + n)
    add_2 = product + down_bias_1
    add_3 = x_0 + add_2
    tl.store(add_ptr + (m * 1024 + n), add_3)


def launch_linear_add(
    device,
    gelu_saved,
    gelu_high,
    gelu_low,
    gelu_scale,
    gelu_smallest,
    down_weight,
    down_weight_high,
    down_weight_low,
    down_weight_scale,
    down_weight_smallest,
    x,
    down_bias,
):
    add = torch.empty_strided((8192, 1024), (1024, 1), dtype=torch.float32, device=device)
    linear_add_kernel[(1024,)](
        gelu_saved,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
        add,
        ok_descriptor(gelu_high, (8192, 4096), (4096, 1), (64, 32)),
        ok_descriptor(gelu_low, (8192, 4096), (4096, 1), (64, 32)),
        ok_descriptor(down_weight_high, (1024, 4096), (4096, 1), (128, 32)),
        ok_descriptor(down_weight_low, (1024, 4096), (4096, 1), (128, 32)),
        num_warps=4,
        num_stages=4,
        enable_fp_fusion=False,
    )
    return add


def ok_run(self, device, x, norm_weight, norm_bias, up_weight, up_bias, down_weight, down_bias):
    layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest = launch_layer_norm_linear(
        device,
        x,
        norm_weight,
        norm_bias,
    )
    up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest = launch_prepare_up_weight(
        device,
        up_weight,
    )
    gelu_saved = launch_layer_norm_linear_gelu(
        device,
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
    )
    del layer_norm_high, layer_norm_low, layer_norm_mean, layer_norm_saved, layer_norm_scale, layer_norm_smallest, up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest
    gelu_high, gelu_low, gelu_scale, gelu_smallest = launch_prepare_gelu(device, gelu_saved)
    down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest = launch_prepare_down_weight(
        device,
        down_weight,
    )
    add = launch_linear_add(
        device,
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
    )
    del down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest, gelu_high, gelu_low, gelu_saved, gelu_scale, gelu_smallest
    return add


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (8192, 1024), (1024, 1), False),
    ("norm_weight", torch.float32, (1024,), (1,), False),
    ("norm_bias", torch.float32, (1024,), (1,), False),
    ("up_weight", torch.float32, (4096, 1024), (1024, 1), False),
    ("up_bias", torch.float32, (4096,), (1,), False),
    ("down_weight", torch.float32, (1024, 4096), (4096, 1), False),
    ("down_bias", torch.float32, (1024,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (
                x,
                self.norm.weight,
                self.norm.bias,
                self.up.weight,
                self.up.bias,
                self.down.weight,
                self.down.bias,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('bc3d7b5f86711d9f8d5866090473a047','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (1024,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and type(linear := self.up) is torch.nn.Linear
            and not (linear._forward_pre_hooks or linear._forward_hooks)
            and isinstance(linear.weight, torch.Tensor)
            and isinstance(linear.bias, torch.Tensor)
            and ''forward'' not in linear.__dict__
            and type(linear_1 := self.down) is torch.nn.Linear
            and not (linear_1._forward_pre_hooks or linear_1._forward_hooks)
            and isinstance(linear_1.weight, torch.Tensor)
            and isinstance(linear_1.bias, torch.Tensor)
            and ''forward'' not in linear_1.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def ok_one_plus_erf(x):
    """Within 2e-7, from a minimax polynomial for log2(erfc(|x|))."""
    size = tl.abs(x)
    power = tl.fma(size, -2.99907188e-05, 0.000331651274)
    power = tl.fma(power, size, -0.00115965388)
    power = tl.fma(power, size, -0.00125139009)
    power = tl.fma(power, size, 0.0286174957)
    power = tl.fma(power, size, -0.148623794)
    power = tl.fma(power, size, -0.918391228)
    tail = tl.exp2(tl.fma(power, size, -1.62791002) * size)
    return tl.where(x > 0, 2 - tail, tail)


@triton.jit
def ok_larger(a, b):
    return tl.maximum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_smaller(a, b):
    return tl.minimum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_fold_extreme(x, LARGEST: tl.constexpr):
    """Each row''s largest or smallest value, or NaN if it has one."""
    if LARGEST:
        best = tl.reduce(x, -1, ok_larger, keep_dims=True)
    else:
        best = tl.reduce(x, -1, ok_smaller, keep_dims=True)
    return best


@triton.jit
def ok_moments(x, present, count):
    mean = tl.sum(tl.where(present, x, 0.0), -1, keep_dims=True) / count
    apart = tl.where(present, x - mean, 0.0)
    return tl.zeros_like(mean) + count, mean, tl.sum(apart * apart, -1, keep_dims=True)


@triton.jit
def ok_tile_of(tile, TILES_M: tl.constexpr, TILES_N: tl.constexpr):
    """Walks bands of eight rows of tiles, so that neighbours share operands in L2."""
    band = tile // (8 * TILES_N)
    height = tl.minimum(TILES_M - band * 8, 8)
    within = tile % (8 * TILES_N)
    return band * 8 + within % height, within // height


@triton.jit
def ok_split_scale(largest, EXPONENT: tl.constexpr):
    """The power of two that brings `largest` to [2^EXPONENT, 2^(EXPONENT + 1)).

    It stays within 2^-60 and 2^60, so that the product of two is exact.
    """
    exponent = 254 + EXPONENT - ((largest.to(tl.int32, bitcast=True) >> 23) & 255)
    return (tl.minimum(tl.maximum(exponent, 67), 187) << 23).to(tl.float32, bitcast=True)


@triton.jit
def ok_inverse_scale(scale):
    return ((254 << 23) - scale.to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)


@triton.jit
def ok_doubtful_lines(largest, smallest, vanished, ENOUGH: tl.constexpr):
    too_small = (largest < ENOUGH) & ((largest > 0) | vanished) & (smallest < float("inf"))
    return tl.max((too_small | (largest == float("inf"))).to(tl.int32)) > 0


@triton.jit
def ok_split_failed(product, row_smallest, column_smallest, ENOUGH: tl.constexpr):
    """Whether a tile of scaled fp16 products is less accurate than fp32 would be.

    Two fp16 halves hold 20 bits or more of a scaled value above 2^-5, and nothing of one below
    2^-24. Where an operand has a smaller value, or overflowed, every row and column of the tile
    must be finite and reach ENOUGH, which dwarfs all that can have been lost.
    """
    smallest = tl.minimum(tl.min(row_smallest), tl.min(column_smallest))
    failed = smallest < 2.0**-5
    if failed:
        size = tl.where(product == product, tl.abs(product), float("inf"))
        vanished = smallest < 2.0**-24
        rows = ok_doubtful_lines(tl.max(size, 1, keep_dims=True), row_smallest, vanished, ENOUGH)
        columns = tl.max(size, 0, keep_dims=True)
        failed = rows | ok_doubtful_lines(columns, column_smallest, vanished, ENOUGH)
    return failed


def ok_descriptor(tensor, shape, strides, block):
    if tensor.data_ptr() % 16:  # the copy engine needs an aligned start
        span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides))
        tensor = tensor.as_strided((span,), (1,)).clone()
    return TensorDescriptor(tensor, shape, strides, block)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 8192 rows of 1024.
# Computes layer_norm, linear.
# Schedule: block_cols=1024, block_rows=4, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def layer_norm_linear_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_high_ptr,
    layer_norm_low_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 4
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 1024) + col)
    count_r0, mean_r0, deviations_r0 = ok_moments(x_0, True, 1024)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.0009765625
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    abs_10 = tl.abs(add_9)
    max_r1 = abs_10
    max_r1 = ok_fold_extreme(max_r1, True)
    eq_11 = add_9 == 0.0
    where_12 = tl.where(eq_11, float("inf"), abs_10)
    min_r2 = where_12
    min_r2 = ok_fold_extreme(min_r2, False)
    tl.store(layer_norm_mean_ptr + row, mean_r0)
    tl.store(layer_norm_saved_ptr + row, rsqrt_4)
    split_scale_13 = ok_split_scale(max_r1, 14)
    tl.store(layer_norm_scale_ptr + row, split_scale_13)
    mul_14 = max_r1 * split_scale_13
    lt_15 = mul_14 < 65504.0
    mul_16 = min_r2 * split_scale_13
    where_17 = tl.where(lt_15, mul_16, 0.0)
    tl.store(layer_norm_smallest_ptr + row, where_17)
    mul_18 = add_9 * split_scale_13
    cast_19 = mul_18.to(tl.float16).to(tl.float32)
    tl.store(layer_norm_high_ptr + (row * 1024) + col, cast_19)
    sub_20 = mul_18 - cast_19
    tl.store(layer_norm_low_ptr + (row * 1024) + col, sub_20)


def launch_layer_norm_linear(device, x, norm_weight, norm_bias):
    layer_norm_mean = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_saved = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_high = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_low = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_scale = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_linear_kernel[(2048,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest


# Reduction of 4096 rows of 1024.
# Computes linear.
# Schedule: block_cols=1024, block_rows=4, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_up_weight_kernel(
    up_weight_ptr,
    up_weight_high_ptr,
    up_weight_low_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 4
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    up_weight_0 = tl.load(up_weight_ptr + (row * 1024) + col)
    abs_1 = tl.abs(up_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = up_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(up_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(up_weight_smallest_ptr + row, where_8)
    mul_9 = up_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(up_weight_high_ptr + (row * 1024) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(up_weight_low_ptr + (row * 1024) + col, sub_11)


def launch_prepare_up_weight(device, up_weight):
    up_weight_high = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_low = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_scale = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    up_weight_smallest = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_up_weight_kernel[(1024,)](
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest


# Matmul of 8192 x 4096 x 1024 (m, n, k), batch 1, in fp16x3.
# Computes layer_norm, linear, gelu.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def layer_norm_linear_gelu_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
    up_weight_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
    up_bias_ptr,
    gelu_saved_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 2048, 64, 32)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 1024
    left_scale = tl.load(layer_norm_scale_ptr + m)
    left_smallest = tl.load(layer_norm_smallest_ptr + m)
    right_scale = tl.load(up_weight_scale_ptr + n)
    right_smallest = tl.load(up_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 131072.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            x_0 = tl.load(x_ptr + (m * 1024 + left_k))
            layer_norm_mean_1 = tl.load(layer_norm_mean_ptr + m)
            sub_2 = x_0 - layer_norm_mean_1
            layer_norm_saved_3 = tl.load(layer_norm_saved_ptr + m)
            mul_4 = sub_2 * layer_norm_saved_3
            norm_weight_5 = tl.load(norm_weight_ptr + left_k)
            mul_6 = mul_4 * norm_weight_5
            norm_bias_7 = tl.load(norm_bias_ptr + left_k)
            add_8 = mul_6 + norm_bias_7
            left = add_8
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(up_weight_ptr + (n * 1024 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    up_bias_9 = tl.load(up_bias_ptr + n)
    add_10 = product + up_bias_9
    mul_11 = add_10 * 0.5
    mul_12 = add_10 * 0.7071067811865476
    one_plus_erf_13 = ok_one_plus_erf(mul_12)
    mul_14 = mul_11 * one_plus_erf_13
    tl.store(gelu_saved_ptr + (m * 4096 + n), mul_14)


def launch_layer_norm_linear_gelu(
    device,
    x,
    layer_norm_mean,
    layer_norm_saved,
    norm_weight,
    norm_bias,
    layer_norm_high,
    layer_norm_low,
    layer_norm_scale,
    layer_norm_smallest,
    up_weight,
    up_weight_high,
    up_weight_low,
    up_weight_scale,
    up_weight_smallest,
    up_bias,
):
    gelu_saved = torch.empty_strided((8192, 4096), (4096, 1), dtype=torch.float32, device=device)
    layer_norm_linear_gelu_kernel[(2048,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
        gelu_saved,
        ok_descriptor(layer_norm_high, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(layer_norm_low, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_high, (4096, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_low, (4096, 1024), (1024, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return gelu_saved


# Reduction of 8192 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_gelu_kernel(
    gelu_saved_ptr,
    gelu_high_ptr,
    gelu_low_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    gelu_saved_0 = tl.load(gelu_saved_ptr + (row * 4096) + col)
    abs_1 = tl.abs(gelu_saved_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = gelu_saved_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(gelu_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(gelu_smallest_ptr + row, where_8)
    mul_9 = gelu_saved_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(gelu_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(gelu_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_gelu(device, gelu_saved):
    gelu_high = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_low = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_scale = torch.empty_strided((1, 8192, 1), (8192, 1, 1), dtype=torch.float32, device=device)
    gelu_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_gelu_kernel[(8192,)](
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return gelu_high, gelu_low, gelu_scale, gelu_smallest


# Reduction of 1024 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=16.
@triton.jit
def prepare_down_weight_kernel(
    down_weight_ptr,
    down_weight_high_ptr,
    down_weight_low_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    down_weight_0 = tl.load(down_weight_ptr + (row * 4096) + col)
    abs_1 = tl.abs(down_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = down_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(down_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(down_weight_smallest_ptr + row, where_8)
    mul_9 = down_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(down_weight_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(down_weight_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_down_weight(device, down_weight):
    down_weight_high = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_low = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_scale = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    down_weight_smallest = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_down_weight_kernel[(1024,)](
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        num_warps=16,
        enable_fp_fusion=False,
    )
    return down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest


# Matmul of 8192 x 1024 x 4096 (m, n, k), batch 1, in fp16x3.
# Computes linear_1, add.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def linear_add_kernel(
    gelu_saved_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
    down_weight_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
    x_ptr,
    down_bias_ptr,
    add_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 512, 64, 8)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 4096
    left_scale = tl.load(gelu_scale_ptr + m)
    left_smallest = tl.load(gelu_smallest_ptr + m)
    right_scale = tl.load(down_weight_scale_ptr + n)
    right_smallest = tl.load(down_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 262144.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            left = tl.load(gelu_saved_ptr + (m * 4096 + left_k))
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(down_weight_ptr + (n * 4096 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    x_0 = tl.load(x_ptr + (m * 1024 + n))
    down_bias_1 = tl.load(down_bias_ptr + n)
    add_2 = product + down_bias_1
    add_3 = x_0 + add_2
    tl.store(add_ptr + (m * 1024 + n), add_3)


def launch_linear_add(
    device,
    gelu_saved,
    gelu_high,
    gelu_low,
    gelu_scale,
    gelu_smallest,
    down_weight,
    down_weight_high,
    down_weight_low,
    down_weight_scale,
    down_weight_smallest,
    x,
    down_bias,
):
    add = torch.empty_strided((8192, 1024), (1024, 1), dtype=torch.float32, device=device)
    linear_add_kernel[(512,)](
        gelu_saved,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
        add,
        ok_descriptor(gelu_high, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(gelu_low, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_high, (1024, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_low, (1024, 4096), (4096, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return add


def ok_run(self, device, x, norm_weight, norm_bias, up_weight, up_bias, down_weight, down_bias):
    layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest = launch_layer_norm_linear(
        device,
        x,
        norm_weight,
        norm_bias,
    )
    up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest = launch_prepare_up_weight(
        device,
        up_weight,
    )
    gelu_saved = launch_layer_norm_linear_gelu(
        device,
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
    )
    del layer_norm_high, layer_norm_low, layer_norm_mean, layer_norm_saved, layer_norm_scale, layer_norm_smallest, up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest
    gelu_high, gelu_low, gelu_scale, gelu_smallest = launch_prepare_gelu(device, gelu_saved)
    down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest = launch_prepare_down_weight(
        device,
        down_weight,
    )
    add = launch_linear_add(
        device,
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
    )
    del down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest, gelu_high, gelu_low, gelu_saved, gelu_scale, gelu_smallest
    return add


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (8192, 1024), (1024, 1), False),
    ("norm_weight", torch.float32, (1024,), (1,), False),
    ("norm_bias", torch.float32, (1024,), (1,), False),
    ("up_weight", torch.float32, (4096, 1024), (1024, 1), False),
    ("up_bias", torch.float32, (4096,), (1,), False),
    ("down_weight", torch.float32, (1024, 4096), (4096, 1), False),
    ("down_bias", torch.float32, (1024,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (
                x,
                self.norm.weight,
                self.norm.bias,
                self.up.weight,
                self.up.bias,
                self.down.weight,
                self.down.bias,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('6f3b86f5b0adea7728b0dad05bdc3a9b','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (1024,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and type(linear := self.up) is torch.nn.Linear
            and not (linear._forward_pre_hooks or linear._forward_hooks)
            and isinstance(linear.weight, torch.Tensor)
            and isinstance(linear.bias, torch.Tensor)
            and ''forward'' not in linear.__dict__
            and type(linear_1 := self.down) is torch.nn.Linear
            and not (linear_1._forward_pre_hooks or linear_1._forward_hooks)
            and isinstance(linear_1.weight, torch.Tensor)
            and isinstance(linear_1.bias, torch.Tensor)
            and ''forward'' not in linear_1.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def ok_one_plus_erf(x):
    """Within 2e-7, from a minimax polynomial for log2(erfc(|x|))."""
    size = tl.abs(x)
    power = tl.fma(size, -2.99907188e-05, 0.000331651274)
    power = tl.fma(power, size, -0.00115965388)
    power = tl.fma(power, size, -0.00125139009)
    power = tl.fma(power, size, 0.0286174957)
    power = tl.fma(power, size, -0.148623794)
    power = tl.fma(power, size, -0.918391228)
    tail = tl.exp2(tl.fma(power, size, -1.62791002) * size)
    return tl.where(x > 0, 2 - tail, tail)


@triton.jit
def ok_larger(a, b):
    return tl.maximum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_smaller(a, b):
    return tl.minimum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_fold_extreme(x, LARGEST: tl.constexpr):
    """Each row''s largest or smallest value, or NaN if it has one."""
    if LARGEST:
        best = tl.reduce(x, -1, ok_larger, keep_dims=True)
    else:
        best = tl.reduce(x, -1, ok_smaller, keep_dims=True)
    return best


@triton.jit
def ok_moments(x, present, count):
    mean = tl.sum(tl.where(present, x, 0.0), -1, keep_dims=True) / count
    apart = tl.where(present, x - mean, 0.0)
    return tl.zeros_like(mean) + count, mean, tl.sum(apart * apart, -1, keep_dims=True)


@triton.jit
def ok_tile_of(tile, TILES_M: tl.constexpr, TILES_N: tl.constexpr):
    """Walks bands of eight rows of tiles, so that neighbours share operands in L2."""
    band = tile // (8 * TILES_N)
    height = tl.minimum(TILES_M - band * 8, 8)
    within = tile % (8 * TILES_N)
    return band * 8 + within % height, within // height


@triton.jit
def ok_split_scale(largest, EXPONENT: tl.constexpr):
    """The power of two that brings `largest` to [2^EXPONENT, 2^(EXPONENT + 1)).

    It stays within 2^-60 and 2^60, so that the product of two is exact.
    """
    exponent = 254 + EXPONENT - ((largest.to(tl.int32, bitcast=True) >> 23) & 255)
    return (tl.minimum(tl.maximum(exponent, 67), 187) << 23).to(tl.float32, bitcast=True)


@triton.jit
def ok_inverse_scale(scale):
    return ((254 << 23) - scale.to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)


@triton.jit
def ok_sampled_scale(sample, K_AXIS: tl.constexpr):
    """Guesses each line''s scale from its first values, with room for some 64 times larger."""
    largest = tl.max(tl.abs(sample), K_AXIS, keep_dims=True)
    return ok_split_scale(tl.where(largest > 0, largest, tl.max(largest)), 9)


@triton.jit
def ok_split_halves(x):
    high = x.to(tl.float16)
    return high, (x - high.to(tl.float32)).to(tl.float16)


@triton.jit
def ok_doubtful_lines(largest, smallest, vanished, ENOUGH: tl.constexpr):
    too_small = (largest < ENOUGH) & ((largest > 0) | vanished) & (smallest < float("inf"))
    return tl.max((too_small | (largest == float("inf"))).to(tl.int32)) > 0


@triton.jit
def ok_split_failed(product, row_smallest, column_smallest, ENOUGH: tl.constexpr):
    """Whether a tile of scaled fp16 products is less accurate than fp32 would be.

    Two fp16 halves hold 20 bits or more of a scaled value above 2^-5, and nothing of one below
    2^-24. Where an operand has a smaller value, or overflowed, every row and column of the tile
    must be finite and reach ENOUGH, which dwarfs all that can have been lost.
    """
    smallest = tl.minimum(tl.min(row_smallest), tl.min(column_smallest))
    failed = smallest < 2.0**-5
    if failed:
        size = tl.where(product == product, tl.abs(product), float("inf"))
        vanished = smallest < 2.0**-24
        rows = ok_doubtful_lines(tl.max(size, 1, keep_dims=True), row_smallest, vanished, ENOUGH)
        columns = tl.max(size, 0, keep_dims=True)
        failed = rows | ok_doubtful_lines(columns, column_smallest, vanished, ENOUGH)
    return failed


def ok_descriptor(tensor, shape, strides, block):
    if tensor.data_ptr() % 16:  # the copy engine needs an aligned start
        span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides))
        tensor = tensor.as_strided((span,), (1,)).clone()
    return TensorDescriptor(tensor, shape, strides, block)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 8192 rows of 1024.
# Computes layer_norm, linear.
# Schedule: block_cols=1024, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def layer_norm_linear_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_high_ptr,
    layer_norm_low_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 1024) + col)
    count_r0, mean_r0, deviations_r0 = ok_moments(x_0, True, 1024)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.0009765625
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    abs_10 = tl.abs(add_9)
    max_r1 = abs_10
    max_r1 = ok_fold_extreme(max_r1, True)
    eq_11 = add_9 == 0.0
    where_12 = tl.where(eq_11, float("inf"), abs_10)
    min_r2 = where_12
    min_r2 = ok_fold_extreme(min_r2, False)
    tl.store(layer_norm_mean_ptr + row, mean_r0)
    tl.store(layer_norm_saved_ptr + row, rsqrt_4)
    split_scale_13 = ok_split_scale(max_r1, 14)
    tl.store(layer_norm_scale_ptr + row, split_scale_13)
    mul_14 = max_r1 * split_scale_13
    lt_15 = mul_14 < 65504.0
    mul_16 = min_r2 * split_scale_13
    where_17 = tl.where(lt_15, mul_16, 0.0)
    tl.store(layer_norm_smallest_ptr + row, where_17)
    mul_18 = add_9 * split_scale_13
    cast_19 = mul_18.to(tl.float16).to(tl.float32)
    tl.store(layer_norm_high_ptr + (row * 1024) + col, cast_19)
    sub_20 = mul_18 - cast_19
    tl.store(layer_norm_low_ptr + (row * 1024) + col, sub_20)


def launch_layer_norm_linear(device, x, norm_weight, norm_bias):
    layer_norm_mean = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_saved = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_high = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_low = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_scale = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_linear_kernel[(8192,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest


# Reduction of 4096 rows of 1024.
# Computes linear.
# Schedule: block_cols=1024, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_up_weight_kernel(
    up_weight_ptr,
    up_weight_high_ptr,
    up_weight_low_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    up_weight_0 = tl.load(up_weight_ptr + (row * 1024) + col)
    abs_1 = tl.abs(up_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = up_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(up_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(up_weight_smallest_ptr + row, where_8)
    mul_9 = up_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(up_weight_high_ptr + (row * 1024) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(up_weight_low_ptr + (row * 1024) + col, sub_11)


def launch_prepare_up_weight(device, up_weight):
    up_weight_high = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_low = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_scale = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    up_weight_smallest = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_up_weight_kernel[(4096,)](
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest


# Matmul of 8192 x 4096 x 1024 (m, n, k), batch 1, in fp16x3.
# Computes layer_norm, linear, gelu.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def layer_norm_linear_gelu_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
    up_weight_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
    up_bias_ptr,
    gelu_saved_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 2048, 64, 32)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 1024
    left_scale = tl.load(layer_norm_scale_ptr + m)
    left_smallest = tl.load(layer_norm_smallest_ptr + m)
    right_scale = tl.load(up_weight_scale_ptr + n)
    right_smallest = tl.load(up_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 131072.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            x_0 = tl.load(x_ptr + (m * 1024 + left_k))
            layer_norm_mean_1 = tl.load(layer_norm_mean_ptr + m)
            sub_2 = x_0 - layer_norm_mean_1
            layer_norm_saved_3 = tl.load(layer_norm_saved_ptr + m)
            mul_4 = sub_2 * layer_norm_saved_3
            norm_weight_5 = tl.load(norm_weight_ptr + left_k)
            mul_6 = mul_4 * norm_weight_5
            norm_bias_7 = tl.load(norm_bias_ptr + left_k)
            add_8 = mul_6 + norm_bias_7
            left = add_8
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(up_weight_ptr + (n * 1024 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    up_bias_9 = tl.load(up_bias_ptr + n)
    add_10 = product + up_bias_9
    mul_11 = add_10 * 0.5
    mul_12 = add_10 * 0.7071067811865476
    one_plus_erf_13 = ok_one_plus_erf(mul_12)
    mul_14 = mul_11 * one_plus_erf_13
    tl.store(gelu_saved_ptr + (m * 4096 + n), mul_14)


def launch_layer_norm_linear_gelu(
    device,
    x,
    layer_norm_mean,
    layer_norm_saved,
    norm_weight,
    norm_bias,
    layer_norm_high,
    layer_norm_low,
    layer_norm_scale,
    layer_norm_smallest,
    up_weight,
    up_weight_high,
    up_weight_low,
    up_weight_scale,
    up_weight_smallest,
    up_bias,
):
    gelu_saved = torch.empty_strided((8192, 4096), (4096, 1), dtype=torch.float32, device=device)
    layer_norm_linear_gelu_kernel[(2048,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
        gelu_saved,
        ok_descriptor(layer_norm_high, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(layer_norm_low, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_high, (4096, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_low, (4096, 1024), (1024, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return gelu_saved


# Reduction of 1024 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_down_weight_kernel(
    down_weight_ptr,
    down_weight_high_ptr,
    down_weight_low_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    down_weight_0 = tl.load(down_weight_ptr + (row * 4096) + col)
    abs_1 = tl.abs(down_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = down_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(down_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(down_weight_smallest_ptr + row, where_8)
    mul_9 = down_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(down_weight_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(down_weight_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_down_weight(device, down_weight):
    down_weight_high = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_low = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_scale = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    down_weight_smallest = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_down_weight_kernel[(1024,)](
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest


# Matmul of 8192 x 1024 x 4096 (m, n, k), batch 1, in fp16x3.
# Computes linear_1, add.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def linear_add_kernel(
    gelu_saved_ptr,
    down_weight_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
    x_ptr,
    down_bias_ptr,
    add_ptr,
    left_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 512, 64, 8)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 4096
    left_scale = tl.zeros((BLOCK_M, 1), tl.float32)
    for k in range(k_begin, k_begin + 1):
        left_k = k + tl.arange(0, BLOCK_K)[None, :]
        left_scale = ok_sampled_scale(tl.load(gelu_saved_ptr + (m * 4096 + left_k)), 1)
    left_smallest = tl.zeros((BLOCK_M, 1), tl.float32)
    right_scale = tl.load(down_weight_scale_ptr + n)
    right_smallest = tl.load(down_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high, left_low = ok_split_halves(left_tiles.load([tile_m * BLOCK_M, k]) * left_scale)
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 262144.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            left = tl.load(gelu_saved_ptr + (m * 4096 + left_k))
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(down_weight_ptr + (n * 4096 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    x_0 = tl.load(x_ptr + (m * 1024 + n))
    down_bias_1 = tl.load(down_bias_ptr + n)
    add_2 = product + down_bias_1
    add_3 = x_0 + add_2
    tl.store(add_ptr + (m * 1024 + n), add_3)


def launch_linear_add(
    device,
    gelu_saved,
    down_weight,
    down_weight_high,
    down_weight_low,
    down_weight_scale,
    down_weight_smallest,
    x,
    down_bias,
):
    add = torch.empty_strided((8192, 1024), (1024, 1), dtype=torch.float32, device=device)
    linear_add_kernel[(512,)](
        gelu_saved,
        down_weight,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
        add,
        ok_descriptor(gelu_saved, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_high, (1024, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_low, (1024, 4096), (4096, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return add


def ok_run(self, device, x, norm_weight, norm_bias, up_weight, up_bias, down_weight, down_bias):
    layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest = launch_layer_norm_linear(
        device,
        x,
        norm_weight,
        norm_bias,
    )
    up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest = launch_prepare_up_weight(
        device,
        up_weight,
    )
    gelu_saved = launch_layer_norm_linear_gelu(
        device,
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
    )
    del layer_norm_high, layer_norm_low, layer_norm_mean, layer_norm_saved, layer_norm_scale, layer_norm_smallest, up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest
    down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest = launch_prepare_down_weight(
        device,
        down_weight,
    )
    add = launch_linear_add(
        device,
        gelu_saved,
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
    )
    del down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest, gelu_saved
    return add


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (8192, 1024), (1024, 1), False),
    ("norm_weight", torch.float32, (1024,), (1,), False),
    ("norm_bias", torch.float32, (1024,), (1,), False),
    ("up_weight", torch.float32, (4096, 1024), (1024, 1), False),
    ("up_bias", torch.float32, (4096,), (1,), False),
    ("down_weight", torch.float32, (1024, 4096), (4096, 1), False),
    ("down_bias", torch.float32, (1024,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (
                x,
                self.norm.weight,
                self.norm.bias,
                self.up.weight,
                self.up.bias,
                self.down.weight,
                self.down.bias,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('a0c392ffa7f3e53447b10644bfeba3ab','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (1024,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and type(linear := self.up) is torch.nn.Linear
            and not (linear._forward_pre_hooks or linear._forward_hooks)
            and isinstance(linear.weight, torch.Tensor)
            and isinstance(linear.bias, torch.Tensor)
            and ''forward'' not in linear.__dict__
            and type(linear_1 := self.down) is torch.nn.Linear
            and not (linear_1._forward_pre_hooks or linear_1._forward_hooks)
            and isinstance(linear_1.weight, torch.Tensor)
            and isinstance(linear_1.bias, torch.Tensor)
            and ''forward'' not in linear_1.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def ok_one_plus_erf(x):
    """Within 2e-7, from a minimax polynomial for log2(erfc(|x|))."""
    size = tl.abs(x)
    power = tl.fma(size, -2.99907188e-05, 0.000331651274)
    power = tl.fma(power, size, -0.00115965388)
    power = tl.fma(power, size, -0.00125139009)
    power = tl.fma(power, size, 0.0286174957)
    power = tl.fma(power, size, -0.148623794)
    power = tl.fma(power, size, -0.918391228)
    tail = tl.exp2(tl.fma(power, size, -1.62791002) * size)
    return tl.where(x > 0, 2 - tail, tail)


@triton.jit
def ok_larger(a, b):
    return tl.maximum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_smaller(a, b):
    return tl.minimum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_fold_extreme(x, LARGEST: tl.constexpr):
    """Each row''s largest or smallest value, or NaN if it has one."""
    if LARGEST:
        best = tl.reduce(x, -1, ok_larger, keep_dims=True)
    else:
        best = tl.reduce(x, -1, ok_smaller, keep_dims=True)
    return best


@triton.jit
def ok_moments(x, present, count):
    mean = tl.sum(tl.where(present, x, 0.0), -1, keep_dims=True) / count
    apart = tl.where(present, x - mean, 0.0)
    return tl.zeros_like(mean) + count, mean, tl.sum(apart * apart, -1, keep_dims=True)


@triton.jit
def ok_tile_of(tile, TILES_M: tl.constexpr, TILES_N: tl.constexpr):
    """Walks bands of eight rows of tiles, so that neighbours share operands in L2."""
    band = tile // (8 * TILES_N)
    height = tl.minimum(TILES_M - band * 8, 8)
    within = tile % (8 * TILES_N)
    return band * 8 + within % height, within // height


@triton.jit
def ok_split_scale(largest, EXPONENT: tl.constexpr):
    """The power of two that brings `largest` to [2^EXPONENT, 2^(EXPONENT + 1)).

    It stays within 2^-60 and 2^60, so that the product of two is exact.
    """
    exponent = 254 + EXPONENT - ((largest.to(tl.int32, bitcast=True) >> 23) & 255)
    return (tl.minimum(tl.maximum(exponent, 67), 187) << 23).to(tl.float32, bitcast=True)


@triton.jit
def ok_inverse_scale(scale):
    return ((254 << 23) - scale.to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)


@triton.jit
def ok_sampled_scale(sample, K_AXIS: tl.constexpr):
    """Guesses each line''s scale from its first values, with room for some 64 times larger."""
    largest = tl.max(tl.abs(sample), K_AXIS, keep_dims=True)
    return ok_split_scale(tl.where(largest > 0, largest, tl.max(largest)), 9)


@triton.jit
def ok_split_halves(x):
    high = x.to(tl.float16)
    return high, (x - high.to(tl.float32)).to(tl.float16)


@triton.jit
def ok_doubtful_lines(largest, smallest, vanished, ENOUGH: tl.constexpr):
    too_small = (largest < ENOUGH) & ((largest > 0) | vanished) & (smallest < float("inf"))
    return tl.max((too_small | (largest == float("inf"))).to(tl.int32)) > 0


@triton.jit
def ok_split_failed(product, row_smallest, column_smallest, ENOUGH: tl.constexpr):
    """Whether a tile of scaled fp16 products is less accurate than fp32 would be.

    Two fp16 halves hold 20 bits or more of a scaled value above 2^-5, and nothing of one below
    2^-24. Where an operand has a smaller value, or overflowed, every row and column of the tile
    must be finite and reach ENOUGH, which dwarfs all that can have been lost.
    """
    smallest = tl.minimum(tl.min(row_smallest), tl.min(column_smallest))
    failed = smallest < 2.0**-5
    if failed:
        size = tl.where(product == product, tl.abs(product), float("inf"))
        vanished = smallest < 2.0**-24
        rows = ok_doubtful_lines(tl.max(size, 1, keep_dims=True), row_smallest, vanished, ENOUGH)
        columns = tl.max(size, 0, keep_dims=True)
        failed = rows | ok_doubtful_lines(columns, column_smallest, vanished, ENOUGH)
    return failed


def ok_descriptor(tensor, shape, strides, block):
    if tensor.data_ptr() % 16:  # the copy engine needs an aligned start
        span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides))
        tensor = tensor.as_strided((span,), (1,)).clone()
    return TensorDescriptor(tensor, shape, strides, block)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 8192 rows of 1024.
# Computes layer_norm, linear.
# Schedule: block_cols=1024, block_rows=2, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def layer_norm_linear_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_high_ptr,
    layer_norm_low_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 2
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 1024) + col)
    count_r0, mean_r0, deviations_r0 = ok_moments(x_0, True, 1024)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.0009765625
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    abs_10 = tl.abs(add_9)
    max_r1 = abs_10
    max_r1 = ok_fold_extreme(max_r1, True)
    eq_11 = add_9 == 0.0
    where_12 = tl.where(eq_11, float("inf"), abs_10)
    min_r2 = where_12
    min_r2 = ok_fold_extreme(min_r2, False)
    tl.store(layer_norm_mean_ptr + row, mean_r0)
    tl.store(layer_norm_saved_ptr + row, rsqrt_4)
    split_scale_13 = ok_split_scale(max_r1, 14)
    tl.store(layer_norm_scale_ptr + row, split_scale_13)
    mul_14 = max_r1 * split_scale_13
    lt_15 = mul_14 < 65504.0
    mul_16 = min_r2 * split_scale_13
    where_17 = tl.where(lt_15, mul_16, 0.0)
    tl.store(layer_norm_smallest_ptr + row, where_17)
    mul_18 = add_9 * split_scale_13
    cast_19 = mul_18.to(tl.float16).to(tl.float32)
    tl.store(layer_norm_high_ptr + (row * 1024) + col, cast_19)
    sub_20 = mul_18 - cast_19
    tl.store(layer_norm_low_ptr + (row * 1024) + col, sub_20)


def launch_layer_norm_linear(device, x, norm_weight, norm_bias):
    layer_norm_mean = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_saved = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_high = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_low = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_scale = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_linear_kernel[(4096,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest


# Reduction of 4096 rows of 1024.
# Computes linear.
# Schedule: block_cols=1024, block_rows=2, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_up_weight_kernel(
    up_weight_ptr,
    up_weight_high_ptr,
    up_weight_low_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 2
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    up_weight_0 = tl.load(up_weight_ptr + (row * 1024) + col)
    abs_1 = tl.abs(up_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = up_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(up_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(up_weight_smallest_ptr + row, where_8)
    mul_9 = up_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(up_weight_high_ptr + (row * 1024) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(up_weight_low_ptr + (row * 1024) + col, sub_11)


def launch_prepare_up_weight(device, up_weight):
    up_weight_high = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_low = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_scale = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    up_weight_smallest = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_up_weight_kernel[(2048,)](
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest


# Matmul of 8192 x 4096 x 1024 (m, n, k), batch 1, in fp16x3.
# Computes layer_norm, linear, gelu.
# Schedule: block_k=32, block_m=64, block_n=128, chunk=512, registers=0, splits=1,
#   stages=4, swap=0, tma=1, warps=4.
@triton.jit
def layer_norm_linear_gelu_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
    up_weight_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
    up_bias_ptr,
    gelu_saved_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 64
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 32
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 4096, 128, 32)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 1024
    left_scale = tl.load(layer_norm_scale_ptr + m)
    left_smallest = tl.load(layer_norm_smallest_ptr + m)
    right_scale = tl.load(up_weight_scale_ptr + n)
    right_smallest = tl.load(up_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 131072.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            x_0 = tl.load(x_ptr + (m * 1024 + left_k))
            layer_norm_mean_1 = tl.load(layer_norm_mean_ptr + m)
            sub_2 = x_0 - layer_norm_mean_1
            layer_norm_saved_3 = tl.load(layer_norm_saved_ptr + m)
            mul_4 = sub_2 * layer_norm_saved_3
            norm_weight_5 = tl.load(norm_weight_ptr + left_k)
            mul_6 = mul_4 * norm_weight_5
            norm_bias_7 = tl.load(norm_bias_ptr + left_k)
            add_8 = mul_6 + norm_bias_7
            left = add_8
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(up_weight_ptr + (n * 1024 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    up_bias_9 = tl.load(up_bias_ptr + n)
    add_10 = product + up_bias_9
    mul_11 = add_10 * 0.5
    mul_12 = add_10 * 0.7071067811865476
    one_plus_erf_13 = ok_one_plus_erf(mul_12)
    mul_14 = mul_11 * one_plus_erf_13
    tl.store(gelu_saved_ptr + (m * 4096 + n), mul_14)


def launch_layer_norm_linear_gelu(
    device,
    x,
    layer_norm_mean,
    layer_norm_saved,
    norm_weight,
    norm_bias,
    layer_norm_high,
    layer_norm_low,
    layer_norm_scale,
    layer_norm_smallest,
    up_weight,
    up_weight_high,
    up_weight_low,
    up_weight_scale,
    up_weight_smallest,
    up_bias,
):
    gelu_saved = torch.empty_strided((8192, 4096), (4096, 1), dtype=torch.float32, device=device)
    layer_norm_linear_gelu_kernel[(4096,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
        gelu_saved,
        ok_descriptor(layer_norm_high, (8192, 1024), (1024, 1), (64, 32)),
        ok_descriptor(layer_norm_low, (8192, 1024), (1024, 1), (64, 32)),
        ok_descriptor(up_weight_high, (4096, 1024), (1024, 1), (128, 32)),
        ok_descriptor(up_weight_low, (4096, 1024), (1024, 1), (128, 32)),
        num_warps=4,
        num_stages=4,
        enable_fp_fusion=False,
    )
    return gelu_saved


# Reduction of 1024 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=8.
@triton.jit
def prepare_down_weight_kernel(
    down_weight_ptr,
    down_weight_high_ptr,
    down_weight_low_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    down_weight_0 = tl.load(down_weight_ptr + (row * 4096) + col)
    abs_1 = tl.abs(down_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = down_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(down_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(down_weight_smallest_ptr + row, where_8)
    mul_9 = down_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(down_weight_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(down_weight_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_down_weight(device, down_weight):
    down_weight_high = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_low = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_scale = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    down_weight_smallest = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_down_weight_kernel[(1024,)](
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        num_warps=8,
        enable_fp_fusion=False,
    )
    return down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest


# Matmul of 8192 x 1024 x 4096 (m, n, k), batch 1, in fp16x3.
# Computes linear_1, add.
# Schedule: block_k=32, block_m=64, block_n=128, chunk=512, registers=0, splits=1,
#   stages=4, swap=0, tma=1, warps=4.
@triton.jit
def linear_add_kernel(
    gelu_saved_ptr,
    down_weight_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
    x_ptr,
    down_bias_ptr,
    add_ptr,
    left_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 64
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 32
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 1024, 128, 8)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 4096
    left_scale = tl.zeros((BLOCK_M, 1), tl.float32)
    for k in range(k_begin, k_begin + 1):
        left_k = k + tl.arange(0, BLOCK_K)[None, :]
        left_scale = ok_sampled_scale(tl.load(gelu_saved_ptr + (m * 4096 + left_k)), 1)
    left_smallest = tl.zeros((BLOCK_M, 1), tl.float32)
    right_scale = tl.load(down_weight_scale_ptr + n)
    right_smallest = tl.load(down_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high, left_low = ok_split_halves(left_tiles.load([tile_m * BLOCK_M, k]) * left_scale)
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 262144.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            left = tl.load(gelu_saved_ptr + (m * 4096 + left_k))
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(down_weight_ptr + (n * 4096 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    x_0 = tl.load(x_ptr + (m * 1024 + n))
    down_bias_1 = tl.load(down_bias_ptr + n)
    add_2 = product + down_bias_1
    add_3 = x_0 + add_2
    tl.store(add_ptr + (m * 1024 + n), add_3)


def launch_linear_add(
    device,
    gelu_saved,
    down_weight,
    down_weight_high,
    down_weight_low,
    down_weight_scale,
    down_weight_smallest,
    x,
    down_bias,
):
    add = torch.empty_strided((8192, 1024), (1024, 1), dtype=torch.float32, device=device)
    linear_add_kernel[(1024,)](
        gelu_saved,
        down_weight,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
        add,
        ok_descriptor(gelu_saved, (8192, 4096), (4096, 1), (64, 32)),
        ok_descriptor(down_weight_high, (1024, 4096), (4096, 1), (128, 32)),
        ok_descriptor(down_weight_low, (1024, 4096), (4096, 1), (128, 32)),
        num_warps=4,
        num_stages=4,
        enable_fp_fusion=False,
    )
    return add


def ok_run(self, device, x, norm_weight, norm_bias, up_weight, up_bias, down_weight, down_bias):
    layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest = launch_layer_norm_linear(
        device,
        x,
        norm_weight,
        norm_bias,
    )
    up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest = launch_prepare_up_weight(
        device,
        up_weight,
    )
    gelu_saved = launch_layer_norm_linear_gelu(
        device,
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
    )
    del layer_norm_high, layer_norm_low, layer_norm_mean, layer_norm_saved, layer_norm_scale, layer_norm_smallest, up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest
    down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest = launch_prepare_down_weight(
        device,
        down_weight,
    )
    add = launch_linear_add(
        device,
        gelu_saved,
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
    )
    del down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest, gelu_saved
    return add


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (8192, 1024), (1024, 1), False),
    ("norm_weight", torch.float32, (1024,), (1,), False),
    ("norm_bias", torch.float32, (1024,), (1,), False),
    ("up_weight", torch.float32, (4096, 1024), (1024, 1), False),
    ("up_bias", torch.float32, (4096,), (1,), False),
    ("down_weight", torch.float32, (1024, 4096), (4096, 1), False),
    ("down_bias", torch.float32, (1024,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (
                x,
                self.norm.weight,
                self.norm.bias,
                self.up.weight,
                self.up.bias,
                self.down.weight,
                self.down.bias,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('1421383a3111d43383e2c24e83dc490f','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (1024,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and type(linear := self.up) is torch.nn.Linear
            and not (linear._forward_pre_hooks or linear._forward_hooks)
            and isinstance(linear.weight, torch.Tensor)
            and isinstance(linear.bias, torch.Tensor)
            and ''forward'' not in linear.__dict__
            and type(linear_1 := self.down) is torch.nn.Linear
            and not (linear_1._forward_pre_hooks or linear_1._forward_hooks)
            and isinstance(linear_1.weight, torch.Tensor)
            and isinstance(linear_1.bias, torch.Tensor)
            and ''forward'' not in linear_1.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def ok_one_plus_erf(x):
    """Within 2e-7, from a minimax polynomial for log2(erfc(|x|))."""
    size = tl.abs(x)
    power = tl.fma(size, -2.99907188e-05, 0.000331651274)
    power = tl.fma(power, size, -0.00115965388)
    power = tl.fma(power, size, -0.00125139009)
    power = tl.fma(power, size, 0.0286174957)
    power = tl.fma(power, size, -0.148623794)
    power = tl.fma(power, size, -0.918391228)
    tail = tl.exp2(tl.fma(power, size, -1.62791002) * size)
    return tl.where(x > 0, 2 - tail, tail)


@triton.jit
def ok_larger(a, b):
    return tl.maximum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_smaller(a, b):
    return tl.minimum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_fold_extreme(x, LARGEST: tl.constexpr):
    """Each row''s largest or smallest value, or NaN if it has one."""
    if LARGEST:
        best = tl.reduce(x, -1, ok_larger, keep_dims=True)
    else:
        best = tl.reduce(x, -1, ok_smaller, keep_dims=True)
    return best


@triton.jit
def ok_moments(x, present, count):
    mean = tl.sum(tl.where(present, x, 0.0), -1, keep_dims=True) / count
    apart = tl.where(present, x - mean, 0.0)
    return tl.zeros_like(mean) + count, mean, tl.sum(apart * apart, -1, keep_dims=True)


@triton.jit
def ok_tile_of(tile, TILES_M: tl.constexpr, TILES_N: tl.constexpr):
    """Walks bands of eight rows of tiles, so that neighbours share operands in L2."""
    band = tile // (8 * TILES_N)
    height = tl.minimum(TILES_M - band * 8, 8)
    within = tile % (8 * TILES_N)
    return band * 8 + within % height, within // height


@triton.jit
def ok_split_scale(largest, EXPONENT: tl.constexpr):
    """The power of two that brings `largest` to [2^EXPONENT, 2^(EXPONENT + 1)).

    It stays within 2^-60 and 2^60, so that the product of two is exact.
    """
    exponent = 254 + EXPONENT - ((largest.to(tl.int32, bitcast=True) >> 23) & 255)
    return (tl.minimum(tl.maximum(exponent, 67), 187) << 23).to(tl.float32, bitcast=True)


@triton.jit
def ok_inverse_scale(scale):
    return ((254 << 23) - scale.to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)


@triton.jit
def ok_sampled_scale(sample, K_AXIS: tl.constexpr):
    """Guesses each line''s scale from its first values, with room for some 64 times larger."""
    largest = tl.max(tl.abs(sample), K_AXIS, keep_dims=True)
    return ok_split_scale(tl.where(largest > 0, largest, tl.max(largest)), 9)


@triton.jit
def ok_split_halves(x):
    high = x.to(tl.float16)
    return high, (x - high.to(tl.float32)).to(tl.float16)


@triton.jit
def ok_doubtful_lines(largest, smallest, vanished, ENOUGH: tl.constexpr):
    too_small = (largest < ENOUGH) & ((largest > 0) | vanished) & (smallest < float("inf"))
    return tl.max((too_small | (largest == float("inf"))).to(tl.int32)) > 0


@triton.jit
def ok_split_failed(product, row_smallest, column_smallest, ENOUGH: tl.constexpr):
    """Whether a tile of scaled fp16 products is less accurate than fp32 would be.

    Two fp16 halves hold 20 bits or more of a scaled value above 2^-5, and nothing of one below
    2^-24. Where an operand has a smaller value, or overflowed, every row and column of the tile
    must be finite and reach ENOUGH, which dwarfs all that can have been lost.
    """
    smallest = tl.minimum(tl.min(row_smallest), tl.min(column_smallest))
    failed = smallest < 2.0**-5
    if failed:
        size = tl.where(product == product, tl.abs(product), float("inf"))
        vanished = smallest < 2.0**-24
        rows = ok_doubtful_lines(tl.max(size, 1, keep_dims=True), row_smallest, vanished, ENOUGH)
        columns = tl.max(size, 0, keep_dims=True)
        failed = rows | ok_doubtful_lines(columns, column_smallest, vanished, ENOUGH)
    return failed


def ok_descriptor(tensor, shape, strides, block):
    if tensor.data_ptr() % 16:  # the copy engine needs an aligned start
        span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides))
        tensor = tensor.as_strided((span,), (1,)).clone()
    return TensorDescriptor(tensor, shape, strides, block)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 8192 rows of 1024.
# Computes layer_norm, linear.
# Schedule: block_cols=1024, block_rows=4, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def layer_norm_linear_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_high_ptr,
    layer_norm_low_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 4
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 1024) + col)
    count_r0, mean_r0, deviations_r0 = ok_moments(x_0, True, 1024)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.0009765625
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    abs_10 = tl.abs(add_9)
    max_r1 = abs_10
    max_r1 = ok_fold_extreme(max_r1, True)
    eq_11 = add_9 == 0.0
    where_12 = tl.where(eq_11, float("inf"), abs_10)
    min_r2 = where_12
    min_r2 = ok_fold_extreme(min_r2, False)
    tl.store(layer_norm_mean_ptr + row, mean_r0)
    tl.store(layer_norm_saved_ptr + row, rsqrt_4)
    split_scale_13 = ok_split_scale(max_r1, 14)
    tl.store(layer_norm_scale_ptr + row, split_scale_13)
    mul_14 = max_r1 * split_scale_13
    lt_15 = mul_14 < 65504.0
    mul_16 = min_r2 * split_scale_13
    where_17 = tl.where(lt_15, mul_16, 0.0)
    tl.store(layer_norm_smallest_ptr + row, where_17)
    mul_18 = add_9 * split_scale_13
    cast_19 = mul_18.to(tl.float16).to(tl.float32)
    tl.store(layer_norm_high_ptr + (row * 1024) + col, cast_19)
    sub_20 = mul_18 - cast_19
    tl.store(layer_norm_low_ptr + (row * 1024) + col, sub_20)


def launch_layer_norm_linear(device, x, norm_weight, norm_bias):
    layer_norm_mean = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_saved = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_high = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_low = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_scale = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_linear_kernel[(2048,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest


# Reduction of 4096 rows of 1024.
# Computes linear.
# Schedule: block_cols=1024, block_rows=4, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_up_weight_kernel(
    up_weight_ptr,
    up_weight_high_ptr,
    up_weight_low_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 4
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    up_weight_0 = tl.load(up_weight_ptr + (row * 1024) + col)
    abs_1 = tl.abs(up_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = up_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(up_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(up_weight_smallest_ptr + row, where_8)
    mul_9 = up_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(up_weight_high_ptr + (row * 1024) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(up_weight_low_ptr + (row * 1024) + col, sub_11)


def launch_prepare_up_weight(device, up_weight):
    up_weight_high = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_low = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_scale = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    up_weight_smallest = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_up_weight_kernel[(1024,)](
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest


# Matmul of 8192 x 4096 x 1024 (m, n, k), batch 1, in fp16x3.
# Computes layer_norm, linear, gelu.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def layer_norm_linear_gelu_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
    up_weight_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
    up_bias_ptr,
    gelu_saved_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 2048, 64, 32)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 1024
    left_scale = tl.load(layer_norm_scale_ptr + m)
    left_smallest = tl.load(layer_norm_smallest_ptr + m)
    right_scale = tl.load(up_weight_scale_ptr + n)
    right_smallest = tl.load(up_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 131072.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            x_0 = tl.load(x_ptr + (m * 1024 + left_k))
            layer_norm_mean_1 = tl.load(layer_norm_mean_ptr + m)
            sub_2 = x_0 - layer_norm_mean_1
            layer_norm_saved_3 = tl.load(layer_norm_saved_ptr + m)
            mul_4 = sub_2 * layer_norm_saved_3
            norm_weight_5 = tl.load(norm_weight_ptr + left_k)
            mul_6 = mul_4 * norm_weight_5
            norm_bias_7 = tl.load(norm_bias_ptr + left_k)
            add_8 = mul_6 + norm_bias_7
            left = add_8
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(up_weight_ptr + (n * 1024 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    up_bias_9 = tl.load(up_bias_ptr + n)
    add_10 = product + up_bias_9
    mul_11 = add_10 * 0.5
    mul_12 = add_10 * 0.7071067811865476
    one_plus_erf_13 = ok_one_plus_erf(mul_12)
    mul_14 = mul_11 * one_plus_erf_13
    tl.store(gelu_saved_ptr + (m * 4096 + n), mul_14)


def launch_layer_norm_linear_gelu(
    device,
    x,
    layer_norm_mean,
    layer_norm_saved,
    norm_weight,
    norm_bias,
    layer_norm_high,
    layer_norm_low,
    layer_norm_scale,
    layer_norm_smallest,
    up_weight,
    up_weight_high,
    up_weight_low,
    up_weight_scale,
    up_weight_smallest,
    up_bias,
):
    gelu_saved = torch.empty_strided((8192, 4096), (4096, 1), dtype=torch.float32, device=device)
    layer_norm_linear_gelu_kernel[(2048,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
        gelu_saved,
        ok_descriptor(layer_norm_high, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(layer_norm_low, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_high, (4096, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_low, (4096, 1024), (1024, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return gelu_saved


# Reduction of 1024 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=16.
@triton.jit
def prepare_down_weight_kernel(
    down_weight_ptr,
    down_weight_high_ptr,
    down_weight_low_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    down_weight_0 = tl.load(down_weight_ptr + (row * 4096) + col)
    abs_1 = tl.abs(down_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = down_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(down_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(down_weight_smallest_ptr + row, where_8)
    mul_9 = down_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(down_weight_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(down_weight_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_down_weight(device, down_weight):
    down_weight_high = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_low = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_scale = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    down_weight_smallest = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_down_weight_kernel[(1024,)](
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        num_warps=16,
        enable_fp_fusion=False,
    )
    return down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest


# Matmul of 8192 x 1024 x 4096 (m, n, k), batch 1, in fp16x3.
# Computes linear_1, add.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def linear_add_kernel(
    gelu_saved_ptr,
    down_weight_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
    x_ptr,
    down_bias_ptr,
    add_ptr,
    left_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 512, 64, 8)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 4096
    left_scale = tl.zeros((BLOCK_M, 1), tl.float32)
    for k in range(k_begin, k_begin + 1):
        left_k = k + tl.arange(0, BLOCK_K)[None, :]
        left_scale = ok_sampled_scale(tl.load(gelu_saved_ptr + (m * 4096 + left_k)), 1)
    left_smallest = tl.zeros((BLOCK_M, 1), tl.float32)
    right_scale = tl.load(down_weight_scale_ptr + n)
    right_smallest = tl.load(down_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high, left_low = ok_split_halves(left_tiles.load([tile_m * BLOCK_M, k]) * left_scale)
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 262144.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            left = tl.load(gelu_saved_ptr + (m * 4096 + left_k))
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(down_weight_ptr + (n * 4096 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    x_0 = tl.load(x_ptr + (m * 1024 + n))
    down_bias_1 = tl.load(down_bias_ptr + n)
    add_2 = product + down_bias_1
    add_3 = x_0 + add_2
    tl.store(add_ptr + (m * 1024 + n), add_3)


def launch_linear_add(
    device,
    gelu_saved,
    down_weight,
    down_weight_high,
    down_weight_low,
    down_weight_scale,
    down_weight_smallest,
    x,
    down_bias,
):
    add = torch.empty_strided((8192, 1024), (1024, 1), dtype=torch.float32, device=device)
    linear_add_kernel[(512,)](
        gelu_saved,
        down_weight,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
        add,
        ok_descriptor(gelu_saved, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_high, (1024, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_low, (1024, 4096), (4096, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return add


def ok_run(self, device, x, norm_weight, norm_bias, up_weight, up_bias, down_weight, down_bias):
    layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest = launch_layer_norm_linear(
        device,
        x,
        norm_weight,
        norm_bias,
    )
    up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest = launch_prepare_up_weight(
        device,
        up_weight,
    )
    gelu_saved = launch_layer_norm_linear_gelu(
        device,
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
    )
    del layer_norm_high, layer_norm_low, layer_norm_mean, layer_norm_saved, layer_norm_scale, layer_norm_smallest, up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest
    down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest = launch_prepare_down_weight(
        device,
        down_weight,
    )
    add = launch_linear_add(
        device,
        gelu_saved,
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
    )
    del down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest, gelu_saved
    return add


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (8192, 1024), (1024, 1), False),
    ("norm_weight", torch.float32, (1024,), (1,), False),
    ("norm_bias", torch.float32, (1024,), (1,), False),
    ("up_weight", torch.float32, (4096, 1024), (1024, 1), False),
    ("up_bias", torch.float32, (4096,), (1,), False),
    ("down_weight", torch.float32, (1024, 4096), (4096, 1), False),
    ("down_bias", torch.float32, (1024,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (
                x,
                self.norm.weight,
                self.norm.bias,
                self.up.weight,
                self.up.bias,
                self.down.weight,
                self.down.bias,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('c0e49c74ebd3b25fec61ebea0cf8657b','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (1024,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and type(linear := self.up) is torch.nn.Linear
            and not (linear._forward_pre_hooks or linear._forward_hooks)
            and isinstance(linear.weight, torch.Tensor)
            and isinstance(linear.bias, torch.Tensor)
            and ''forward'' not in linear.__dict__
            and type(linear_1 := self.down) is torch.nn.Linear
            and not (linear_1._forward_pre_hooks or linear_1._forward_hooks)
            and isinstance(linear_1.weight, torch.Tensor)
            and isinstance(linear_1.bias, torch.Tensor)
            and ''forward'' not in linear_1.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl

aten = torch.ops.aten


@triton.jit
def ok_one_plus_erf(x):
    """Within 2e-7, from a minimax polynomial for log2(erfc(|x|))."""
    size = tl.abs(x)
    power = tl.fma(size, -2.99907188e-05, 0.000331651274)
    power = tl.fma(power, size, -0.00115965388)
    power = tl.fma(power, size, -0.00125139009)
    power = tl.fma(power, size, 0.0286174957)
    power = tl.fma(power, size, -0.148623794)
    power = tl.fma(power, size, -0.918391228)
    tail = tl.exp2(tl.fma(power, size, -1.62791002) * size)
    return tl.where(x > 0, 2 - tail, tail)


@triton.jit
def ok_moments(x, present, count):
    mean = tl.sum(tl.where(present, x, 0.0), -1, keep_dims=True) / count
    apart = tl.where(present, x - mean, 0.0)
    return tl.zeros_like(mean) + count, mean, tl.sum(apart * apart, -1, keep_dims=True)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_in_layout(tensor, strides):
    """A PyTorch result in the layout that the kernels read. It nearly always has it already."""
    if ok_has_strides(tensor, strides) and not tensor.is_neg():
        return tensor
    return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 8192 rows of 1024.
# Computes layer_norm.
# Schedule: block_cols=1024, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def layer_norm_kernel(x_ptr, norm_weight_ptr, norm_bias_ptr, layer_norm_ptr):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 1024) + col)
    count_r0, mean_r0, deviations_r0 = ok_moments(x_0, True, 1024)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.0009765625
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    tl.store(layer_norm_ptr + (row * 1024) + col, add_9)


def launch_layer_norm(device, x, norm_weight, norm_bias):
    layer_norm = torch.empty_strided((8192, 1024), (1024, 1), dtype=torch.float32, device=device)
    layer_norm_kernel[(8192,)](
        x,
        norm_weight,
        norm_bias,
        layer_norm,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return layer_norm


# Pointwise over 33554432 elements.
# Computes gelu.
# Schedule: block_cols=512, block_rows=1, columns=0, warps=4.
@triton.jit
def gelu_kernel(linear_ptr, gelu_ptr):
    BLOCK: tl.constexpr = 512
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    linear_0 = tl.load(linear_ptr + index)
    mul_1 = linear_0 * 0.5
    mul_2 = linear_0 * 0.7071067811865476
    one_plus_erf_3 = ok_one_plus_erf(mul_2)
    mul_4 = mul_1 * one_plus_erf_3
    tl.store(gelu_ptr + index, mul_4)


def launch_gelu(device, linear):
    gelu = torch.empty_strided((8192, 4096), (4096, 1), dtype=torch.float32, device=device)
    gelu_kernel[(65536,)](linear, gelu, num_warps=4, enable_fp_fusion=False)
    return gelu


# Pointwise over 8388608 elements.
# Computes add.
# Schedule: block_cols=512, block_rows=1, columns=0, warps=4.
@triton.jit
def add_kernel(x_ptr, linear_1_ptr, add_ptr):
    BLOCK: tl.constexpr = 512
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x_0 = tl.load(x_ptr + index)
    linear_1_1 = tl.load(linear_1_ptr + index)
    add_2 = x_0 + linear_1_1
    tl.store(add_ptr + index, add_2)


def launch_add(device, x, linear_1):
    add = torch.empty_strided((8192, 1024), (1024, 1), dtype=torch.float32, device=device)
    add_kernel[(16384,)](x, linear_1, add, num_warps=4, enable_fp_fusion=False)
    return add


def ok_run(self, device, x, norm_weight, norm_bias, up_weight, up_bias, down_weight, down_bias):
    layer_norm = launch_layer_norm(device, x, norm_weight, norm_bias)
    linear = aten.linear.default(layer_norm, up_weight, up_bias)
    linear = ok_in_layout(linear, (4096, 1))
    del layer_norm
    gelu = launch_gelu(device, linear)
    del linear
    linear_1 = aten.linear.default(gelu, down_weight, down_bias)
    linear_1 = ok_in_layout(linear_1, (1024, 1))
    del gelu
    add = launch_add(device, x, linear_1)
    del linear_1
    return add


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (8192, 1024), (1024, 1), False),
    ("norm_weight", torch.float32, (1024,), (1,), False),
    ("norm_bias", torch.float32, (1024,), (1,), False),
    ("up_weight", torch.float32, (4096, 1024), (1024, 1), False),
    ("up_bias", torch.float32, (4096,), (1,), False),
    ("down_weight", torch.float32, (1024, 4096), (4096, 1), False),
    ("down_bias", torch.float32, (1024,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (
                x,
                self.norm.weight,
                self.norm.bias,
                self.up.weight,
                self.up.bias,
                self.down.weight,
                self.down.bias,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('bd30061a1a0404e16dd20038c443147e','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (1024,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and type(linear := self.up) is torch.nn.Linear
            and not (linear._forward_pre_hooks or linear._forward_hooks)
            and isinstance(linear.weight, torch.Tensor)
            and isinstance(linear.bias, torch.Tensor)
            and ''forward'' not in linear.__dict__
            and type(linear_1 := self.down) is torch.nn.Linear
            and not (linear_1._forward_pre_hooks or linear_1._forward_hooks)
            and isinstance(linear_1.weight, torch.Tensor)
            and isinstance(linear_1.bias, torch.Tensor)
            and ''forward'' not in linear_1.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


class ModelNew(Model):
    """The reference itself: no kernel was found to be faster."""
');
INSERT INTO "sources" VALUES('2480bd812199057a3ffdb593c6c361a5','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (1024,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and type(linear := self.up) is torch.nn.Linear
            and not (linear._forward_pre_hooks or linear._forward_hooks)
            and isinstance(linear.weight, torch.Tensor)
            and isinstance(linear.bias, torch.Tensor)
            and ''forward'' not in linear.__dict__
            and type(linear_1 := self.down) is torch.nn.Linear
            and not (linear_1._forward_pre_hooks or linear_1._forward_hooks)
            and isinstance(linear_1.weight, torch.Tensor)
            and isinstance(linear_1.bias, torch.Tensor)
            and ''forward'' not in linear_1.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def ok_one_plus_erf(x):
    """Within 2e-7, from a minimax polynomial for log2(erfc(|x|))."""
    size = tl.abs(x)
    power = tl.fma(size, -2.99907188e-05, 0.000331651274)
    power = tl.fma(power, size, -0.00115965388)
    power = tl.fma(power, size, -0.00125139009)
    power = tl.fma(power, size, 0.0286174957)
    power = tl.fma(power, size, -0.148623794)
    power = tl.fma(power, size, -0.918391228)
    tail = tl.exp2(tl.fma(power, size, -1.62791002) * size)
    return tl.where(x > 0, 2 - tail, tail)


@triton.jit
def ok_larger(a, b):
    return tl.maximum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_smaller(a, b):
    return tl.minimum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_fold_extreme(x, LARGEST: tl.constexpr):
    """Each row''s largest or smallest value, or NaN if it has one."""
    if LARGEST:
        best = tl.reduce(x, -1, ok_larger, keep_dims=True)
    else:
        best = tl.reduce(x, -1, ok_smaller, keep_dims=True)
    return best


@triton.jit
def ok_moments(x, present, count):
    mean = tl.sum(tl.where(present, x, 0.0), -1, keep_dims=True) / count
    apart = tl.where(present, x - mean, 0.0)
    return tl.zeros_like(mean) + count, mean, tl.sum(apart * apart, -1, keep_dims=True)


@triton.jit
def ok_tile_of(tile, TILES_M: tl.constexpr, TILES_N: tl.constexpr):
    """Walks bands of eight rows of tiles, so that neighbours share operands in L2."""
    band = tile // (8 * TILES_N)
    height = tl.minimum(TILES_M - band * 8, 8)
    within = tile % (8 * TILES_N)
    return band * 8 + within % height, within // height


@triton.jit
def ok_split_scale(largest, EXPONENT: tl.constexpr):
    """The power of two that brings `largest` to [2^EXPONENT, 2^(EXPONENT + 1)).

    It stays within 2^-60 and 2^60, so that the product of two is exact.
    """
    exponent = 254 + EXPONENT - ((largest.to(tl.int32, bitcast=True) >> 23) & 255)
    return (tl.minimum(tl.maximum(exponent, 67), 187) << 23).to(tl.float32, bitcast=True)


@triton.jit
def ok_inverse_scale(scale):
    return ((254 << 23) - scale.to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)


@triton.jit
def ok_doubtful_lines(largest, smallest, vanished, ENOUGH: tl.constexpr):
    too_small = (largest < ENOUGH) & ((largest > 0) | vanished) & (smallest < float("inf"))
    return tl.max((too_small | (largest == float("inf"))).to(tl.int32)) > 0


@triton.jit
def ok_split_failed(product, row_smallest, column_smallest, ENOUGH: tl.constexpr):
    """Whether a tile of scaled fp16 products is less accurate than fp32 would be.

    Two fp16 halves hold 20 bits or more of a scaled value above 2^-5, and nothing of one below
    2^-24. Where an operand has a smaller value, or overflowed, every row and column of the tile
    must be finite and reach ENOUGH, which dwarfs all that can have been lost.
    """
    smallest = tl.minimum(tl.min(row_smallest), tl.min(column_smallest))
    failed = smallest < 2.0**-5
    if failed:
        size = tl.where(product == product, tl.abs(product), float("inf"))
        vanished = smallest < 2.0**-24
        rows = ok_doubtful_lines(tl.max(size, 1, keep_dims=True), row_smallest, vanished, ENOUGH)
        columns = tl.max(size, 0, keep_dims=True)
        failed = rows | ok_doubtful_lines(columns, column_smallest, vanished, ENOUGH)
    return failed


def ok_descriptor(tensor, shape, strides, block):
    if tensor.data_ptr() % 16:  # the copy engine needs an aligned start
        span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides))
        tensor = tensor.as_strided((span,), (1,)).clone()
    return TensorDescriptor(tensor, shape, strides, block)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 8192 rows of 1024.
# Computes layer_norm, linear.
# Schedule: block_cols=1024, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def layer_norm_linear_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_high_ptr,
    layer_norm_low_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 1024) + col)
    count_r0, mean_r0, deviations_r0 = ok_moments(x_0, True, 1024)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.0009765625
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    abs_10 = tl.abs(add_9)
    max_r1 = abs_10
    max_r1 = ok_fold_extreme(max_r1, True)
    eq_11 = add_9 == 0.0
    where_12 = tl.where(eq_11, float("inf"), abs_10)
    min_r2 = where_12
    min_r2 = ok_fold_extreme(min_r2, False)
    tl.store(layer_norm_mean_ptr + row, mean_r0)
    tl.store(layer_norm_saved_ptr + row, rsqrt_4)
    split_scale_13 = ok_split_scale(max_r1, 14)
    tl.store(layer_norm_scale_ptr + row, split_scale_13)
    mul_14 = max_r1 * split_scale_13
    lt_15 = mul_14 < 65504.0
    mul_16 = min_r2 * split_scale_13
    where_17 = tl.where(lt_15, mul_16, 0.0)
    tl.store(layer_norm_smallest_ptr + row, where_17)
    mul_18 = add_9 * split_scale_13
    cast_19 = mul_18.to(tl.float16).to(tl.float32)
    tl.store(layer_norm_high_ptr + (row * 1024) + col, cast_19)
    sub_20 = mul_18 - cast_19
    tl.store(layer_norm_low_ptr + (row * 1024) + col, sub_20)


def launch_layer_norm_linear(device, x, norm_weight, norm_bias):
    layer_norm_mean = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_saved = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_high = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_low = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_scale = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_linear_kernel[(8192,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest


# Reduction of 4096 rows of 1024.
# Computes linear.
# Schedule: block_cols=1024, block_rows=4, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_up_weight_kernel(
    up_weight_ptr,
    up_weight_high_ptr,
    up_weight_low_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 4
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    up_weight_0 = tl.load(up_weight_ptr + (row * 1024) + col)
    abs_1 = tl.abs(up_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = up_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(up_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(up_weight_smallest_ptr + row, where_8)
    mul_9 = up_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(up_weight_high_ptr + (row * 1024) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(up_weight_low_ptr + (row * 1024) + col, sub_11)


def launch_prepare_up_weight(device, up_weight):
    up_weight_high = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_low = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_scale = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    up_weight_smallest = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_up_weight_kernel[(1024,)](
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest


# Matmul of 8192 x 4096 x 1024 (m, n, k), batch 1, in fp16x3.
# Computes layer_norm, linear, gelu.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def layer_norm_linear_gelu_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
    up_weight_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
    up_bias_ptr,
    gelu_saved_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 2048, 64, 32)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 1024
    left_scale = tl.load(layer_norm_scale_ptr + m)
    left_smallest = tl.load(layer_norm_smallest_ptr + m)
    right_scale = tl.load(up_weight_scale_ptr + n)
    right_smallest = tl.load(up_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 131072.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            x_0 = tl.load(x_ptr + (m * 1024 + left_k))
            layer_norm_mean_1 = tl.load(layer_norm_mean_ptr + m)
            sub_2 = x_0 - layer_norm_mean_1
            layer_norm_saved_3 = tl.load(layer_norm_saved_ptr + m)
            mul_4 = sub_2 * layer_norm_saved_3
            norm_weight_5 = tl.load(norm_weight_ptr + left_k)
            mul_6 = mul_4 * norm_weight_5
            norm_bias_7 = tl.load(norm_bias_ptr + left_k)
            add_8 = mul_6 + norm_bias_7
            left = add_8
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(up_weight_ptr + (n * 1024 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    up_bias_9 = tl.load(up_bias_ptr + n)
    add_10 = product + up_bias_9
    mul_11 = add_10 * 0.5
    mul_12 = add_10 * 0.7071067811865476
    one_plus_erf_13 = ok_one_plus_erf(mul_12)
    mul_14 = mul_11 * one_plus_erf_13
    tl.store(gelu_saved_ptr + (m * 4096 + n), mul_14)


def launch_layer_norm_linear_gelu(
    device,
    x,
    layer_norm_mean,
    layer_norm_saved,
    norm_weight,
    norm_bias,
    layer_norm_high,
    layer_norm_low,
    layer_norm_scale,
    layer_norm_smallest,
    up_weight,
    up_weight_high,
    up_weight_low,
    up_weight_scale,
    up_weight_smallest,
    up_bias,
):
    gelu_saved = torch.empty_strided((8192, 4096), (4096, 1), dtype=torch.float32, device=device)
    layer_norm_linear_gelu_kernel[(2048,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
        gelu_saved,
        ok_descriptor(layer_norm_high, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(layer_norm_low, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_high, (4096, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_low, (4096, 1024), (1024, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return gelu_saved


# Reduction of 8192 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_gelu_kernel(
    gelu_saved_ptr,
    gelu_high_ptr,
    gelu_low_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    gelu_saved_0 = tl.load(gelu_saved_ptr + (row * 4096) + col)
    abs_1 = tl.abs(gelu_saved_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = gelu_saved_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(gelu_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(gelu_smallest_ptr + row, where_8)
    mul_9 = gelu_saved_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(gelu_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(gelu_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_gelu(device, gelu_saved):
    gelu_high = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_low = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_scale = torch.empty_strided((1, 8192, 1), (8192, 1, 1), dtype=torch.float32, device=device)
    gelu_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_gelu_kernel[(8192,)](
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return gelu_high, gelu_low, gelu_scale, gelu_smallest


# Reduction of 1024 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_down_weight_kernel(
    down_weight_ptr,
    down_weight_high_ptr,
    down_weight_low_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    down_weight_0 = tl.load(down_weight_ptr + (row * 4096) + col)
    abs_1 = tl.abs(down_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = down_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(down_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(down_weight_smallest_ptr + row, where_8)
    mul_9 = down_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(down_weight_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(down_weight_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_down_weight(device, down_weight):
    down_weight_high = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_low = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_scale = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    down_weight_smallest = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_down_weight_kernel[(1024,)](
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest


# Matmul of 8192 x 1024 x 4096 (m, n, k), batch 1, in fp16x3.
# Computes linear_1, add.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def linear_add_kernel(
    gelu_saved_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
    down_weight_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
    x_ptr,
    down_bias_ptr,
    add_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 512, 64, 8)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 4096
    left_scale = tl.load(gelu_scale_ptr + m)
    left_smallest = tl.load(gelu_smallest_ptr + m)
    right_scale = tl.load(down_weight_scale_ptr + n)
    right_smallest = tl.load(down_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 262144.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            left = tl.load(gelu_saved_ptr + (m * 4096 + left_k))
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(down_weight_ptr + (n * 4096 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    x_0 = tl.load(x_ptr + (m * 1024 + n))
    down_bias_1 = tl.load(down_bias_ptr + n)
    add_2 = product + down_bias_1
    add_3 = x_0 + add_2
    tl.store(add_ptr + (m * 1024 + n), add_3)


def launch_linear_add(
    device,
    gelu_saved,
    gelu_high,
    gelu_low,
    gelu_scale,
    gelu_smallest,
    down_weight,
    down_weight_high,
    down_weight_low,
    down_weight_scale,
    down_weight_smallest,
    x,
    down_bias,
):
    add = torch.empty_strided((8192, 1024), (1024, 1), dtype=torch.float32, device=device)
    linear_add_kernel[(512,)](
        gelu_saved,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
        add,
        ok_descriptor(gelu_high, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(gelu_low, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_high, (1024, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_low, (1024, 4096), (4096, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return add


def ok_run(self, device, x, norm_weight, norm_bias, up_weight, up_bias, down_weight, down_bias):
    layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest = launch_layer_norm_linear(
        device,
        x,
        norm_weight,
        norm_bias,
    )
    up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest = launch_prepare_up_weight(
        device,
        up_weight,
    )
    gelu_saved = launch_layer_norm_linear_gelu(
        device,
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
    )
    del layer_norm_high, layer_norm_low, layer_norm_mean, layer_norm_saved, layer_norm_scale, layer_norm_smallest, up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest
    gelu_high, gelu_low, gelu_scale, gelu_smallest = launch_prepare_gelu(device, gelu_saved)
    down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest = launch_prepare_down_weight(
        device,
        down_weight,
    )
    add = launch_linear_add(
        device,
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
    )
    del down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest, gelu_high, gelu_low, gelu_saved, gelu_scale, gelu_smallest
    return add


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (8192, 1024), (1024, 1), False),
    ("norm_weight", torch.float32, (1024,), (1,), False),
    ("norm_bias", torch.float32, (1024,), (1,), False),
    ("up_weight", torch.float32, (4096, 1024), (1024, 1), False),
    ("up_bias", torch.float32, (4096,), (1,), False),
    ("down_weight", torch.float32, (1024, 4096), (4096, 1), False),
    ("down_bias", torch.float32, (1024,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (
                x,
                self.norm.weight,
                self.norm.bias,
                self.up.weight,
                self.up.bias,
                self.down.weight,
                self.down.bias,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('e970c69dad85a13fc50a47398f15cc72','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (1024,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and type(linear := self.up) is torch.nn.Linear
            and not (linear._forward_pre_hooks or linear._forward_hooks)
            and isinstance(linear.weight, torch.Tensor)
            and isinstance(linear.bias, torch.Tensor)
            and ''forward'' not in linear.__dict__
            and type(linear_1 := self.down) is torch.nn.Linear
            and not (linear_1._forward_pre_hooks or linear_1._forward_hooks)
            and isinstance(linear_1.weight, torch.Tensor)
            and isinstance(linear_1.bias, torch.Tensor)
            and ''forward'' not in linear_1.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def ok_one_plus_erf(x):
    """Within 2e-7, from a minimax polynomial for log2(erfc(|x|))."""
    size = tl.abs(x)
    power = tl.fma(size, -2.99907188e-05, 0.000331651274)
    power = tl.fma(power, size, -0.00115965388)
    power = tl.fma(power, size, -0.00125139009)
    power = tl.fma(power, size, 0.0286174957)
    power = tl.fma(power, size, -0.148623794)
    power = tl.fma(power, size, -0.918391228)
    tail = tl.exp2(tl.fma(power, size, -1.62791002) * size)
    return tl.where(x > 0, 2 - tail, tail)


@triton.jit
def ok_larger(a, b):
    return tl.maximum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_smaller(a, b):
    return tl.minimum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_fold_extreme(x, LARGEST: tl.constexpr):
    """Each row''s largest or smallest value, or NaN if it has one."""
    if LARGEST:
        best = tl.reduce(x, -1, ok_larger, keep_dims=True)
    else:
        best = tl.reduce(x, -1, ok_smaller, keep_dims=True)
    return best


@triton.jit
def ok_moments(x, present, count):
    mean = tl.sum(tl.where(present, x, 0.0), -1, keep_dims=True) / count
    apart = tl.where(present, x - mean, 0.0)
    return tl.zeros_like(mean) + count, mean, tl.sum(apart * apart, -1, keep_dims=True)


@triton.jit
def ok_tile_of(tile, TILES_M: tl.constexpr, TILES_N: tl.constexpr):
    """Walks bands of eight rows of tiles, so that neighbours share operands in L2."""
    band = tile // (8 * TILES_N)
    height = tl.minimum(TILES_M - band * 8, 8)
    within = tile % (8 * TILES_N)
    return band * 8 + within % height, within // height


@triton.jit
def ok_split_scale(largest, EXPONENT: tl.constexpr):
    """The power of two that brings `largest` to [2^EXPONENT, 2^(EXPONENT + 1)).

    It stays within 2^-60 and 2^60, so that the product of two is exact.
    """
    exponent = 254 + EXPONENT - ((largest.to(tl.int32, bitcast=True) >> 23) & 255)
    return (tl.minimum(tl.maximum(exponent, 67), 187) << 23).to(tl.float32, bitcast=True)


@triton.jit
def ok_inverse_scale(scale):
    return ((254 << 23) - scale.to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)


@triton.jit
def ok_sampled_scale(sample, K_AXIS: tl.constexpr):
    """Guesses each line''s scale from its first values, with room for some 64 times larger."""
    largest = tl.max(tl.abs(sample), K_AXIS, keep_dims=True)
    return ok_split_scale(tl.where(largest > 0, largest, tl.max(largest)), 9)


@triton.jit
def ok_split_halves(x):
    high = x.to(tl.float16)
    return high, (x - high.to(tl.float32)).to(tl.float16)


@triton.jit
def ok_doubtful_lines(largest, smallest, vanished, ENOUGH: tl.constexpr):
    too_small = (largest < ENOUGH) & ((largest > 0) | vanished) & (smallest < float("inf"))
    return tl.max((too_small | (largest == float("inf"))).to(tl.int32)) > 0


@triton.jit
def ok_split_failed(product, row_smallest, column_smallest, ENOUGH: tl.constexpr):
    """Whether a tile of scaled fp16 products is less accurate than fp32 would be.

    Two fp16 halves hold 20 bits or more of a scaled value above 2^-5, and nothing of one below
    2^-24. Where an operand has a smaller value, or overflowed, every row and column of the tile
    must be finite and reach ENOUGH, which dwarfs all that can have been lost.
    """
    smallest = tl.minimum(tl.min(row_smallest), tl.min(column_smallest))
    failed = smallest < 2.0**-5
    if failed:
        size = tl.where(product == product, tl.abs(product), float("inf"))
        vanished = smallest < 2.0**-24
        rows = ok_doubtful_lines(tl.max(size, 1, keep_dims=True), row_smallest, vanished, ENOUGH)
        columns = tl.max(size, 0, keep_dims=True)
        failed = rows | ok_doubtful_lines(columns, column_smallest, vanished, ENOUGH)
    return failed


def ok_descriptor(tensor, shape, strides, block):
    if tensor.data_ptr() % 16:  # the copy engine needs an aligned start
        span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides))
        tensor = tensor.as_strided((span,), (1,)).clone()
    return TensorDescriptor(tensor, shape, strides, block)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 8192 rows of 1024.
# Computes layer_norm, linear.
# Schedule: block_cols=1024, block_rows=2, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def layer_norm_linear_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_high_ptr,
    layer_norm_low_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 2
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 1024) + col)
    count_r0, mean_r0, deviations_r0 = ok_moments(x_0, True, 1024)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.0009765625
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    abs_10 = tl.abs(add_9)
    max_r1 = abs_10
    max_r1 = ok_fold_extreme(max_r1, True)
    eq_11 = add_9 == 0.0
    where_12 = tl.where(eq_11, float("inf"), abs_10)
    min_r2 = where_12
    min_r2 = ok_fold_extreme(min_r2, False)
    tl.store(layer_norm_mean_ptr + row, mean_r0)
    tl.store(layer_norm_saved_ptr + row, rsqrt_4)
    split_scale_13 = ok_split_scale(max_r1, 14)
    tl.store(layer_norm_scale_ptr + row, split_scale_13)
    mul_14 = max_r1 * split_scale_13
    lt_15 = mul_14 < 65504.0
    mul_16 = min_r2 * split_scale_13
    where_17 = tl.where(lt_15, mul_16, 0.0)
    tl.store(layer_norm_smallest_ptr + row, where_17)
    mul_18 = add_9 * split_scale_13
    cast_19 = mul_18.to(tl.float16).to(tl.float32)
    tl.store(layer_norm_high_ptr + (row * 1024) + col, cast_19)
    sub_20 = mul_18 - cast_19
    tl.store(layer_norm_low_ptr + (row * 1024) + col, sub_20)


def launch_layer_norm_linear(device, x, norm_weight, norm_bias):
    layer_norm_mean = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_saved = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_high = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_low = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_scale = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_linear_kernel[(4096,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest


# Reduction of 4096 rows of 1024.
# Computes linear.
# Schedule: block_cols=1024, block_rows=4, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_up_weight_kernel(
    up_weight_ptr,
    up_weight_high_ptr,
    up_weight_low_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 4
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    up_weight_0 = tl.load(up_weight_ptr + (row * 1024) + col)
    abs_1 = tl.abs(up_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = up_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(up_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(up_weight_smallest_ptr + row, where_8)
    mul_9 = up_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(up_weight_high_ptr + (row * 1024) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(up_weight_low_ptr + (row * 1024) + col, sub_11)


def launch_prepare_up_weight(device, up_weight):
    up_weight_high = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_low = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_scale = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    up_weight_smallest = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_up_weight_kernel[(1024,)](
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest


# Matmul of 8192 x 4096 x 1024 (m, n, k), batch 1, in fp16x3.
# Computes layer_norm, linear, gelu.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def layer_norm_linear_gelu_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
    up_weight_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
    up_bias_ptr,
    gelu_saved_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 2048, 64, 32)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 1024
    left_scale = tl.load(layer_norm_scale_ptr + m)
    left_smallest = tl.load(layer_norm_smallest_ptr + m)
    right_scale = tl.load(up_weight_scale_ptr + n)
    right_smallest = tl.load(up_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 131072.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            x_0 = tl.load(x_ptr + (m * 1024 + left_k))
            layer_norm_mean_1 = tl.load(layer_norm_mean_ptr + m)
            sub_2 = x_0 - layer_norm_mean_1
            layer_norm_saved_3 = tl.load(layer_norm_saved_ptr + m)
            mul_4 = sub_2 * layer_norm_saved_3
            norm_weight_5 = tl.load(norm_weight_ptr + left_k)
            mul_6 = mul_4 * norm_weight_5
            norm_bias_7 = tl.load(norm_bias_ptr + left_k)
            add_8 = mul_6 + norm_bias_7
            left = add_8
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(up_weight_ptr + (n * 1024 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    up_bias_9 = tl.load(up_bias_ptr + n)
    add_10 = product + up_bias_9
    mul_11 = add_10 * 0.5
    mul_12 = add_10 * 0.7071067811865476
    one_plus_erf_13 = ok_one_plus_erf(mul_12)
    mul_14 = mul_11 * one_plus_erf_13
    tl.store(gelu_saved_ptr + (m * 4096 + n), mul_14)


def launch_layer_norm_linear_gelu(
    device,
    x,
    layer_norm_mean,
    layer_norm_saved,
    norm_weight,
    norm_bias,
    layer_norm_high,
    layer_norm_low,
    layer_norm_scale,
    layer_norm_smallest,
    up_weight,
    up_weight_high,
    up_weight_low,
    up_weight_scale,
    up_weight_smallest,
    up_bias,
):
    gelu_saved = torch.empty_strided((8192, 4096), (4096, 1), dtype=torch.float32, device=device)
    layer_norm_linear_gelu_kernel[(2048,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
        gelu_saved,
        ok_descriptor(layer_norm_high, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(layer_norm_low, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_high, (4096, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_low, (4096, 1024), (1024, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return gelu_saved


# Reduction of 1024 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=8.
@triton.jit
def prepare_down_weight_kernel(
    down_weight_ptr,
    down_weight_high_ptr,
    down_weight_low_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    down_weight_0 = tl.load(down_weight_ptr + (row * 4096) + col)
    abs_1 = tl.abs(down_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = down_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(down_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(down_weight_smallest_ptr + row, where_8)
    mul_9 = down_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(down_weight_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(down_weight_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_down_weight(device, down_weight):
    down_weight_high = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_low = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_scale = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    down_weight_smallest = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_down_weight_kernel[(1024,)](
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        num_warps=8,
        enable_fp_fusion=False,
    )
    return down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest


# Matmul of 8192 x 1024 x 4096 (m, n, k), batch 1, in fp16x3.
# Computes linear_1, add.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def linear_add_kernel(
    gelu_saved_ptr,
    down_weight_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
    x_ptr,
    down_bias_ptr,
    add_ptr,
    left_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 512, 64, 8)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 4096
    left_scale = tl.zeros((BLOCK_M, 1), tl.float32)
    for k in range(k_begin, k_begin + 1):
        left_k = k + tl.arange(0, BLOCK_K)[None, :]
        left_scale = ok_sampled_scale(tl.load(gelu_saved_ptr + (m * 4096 + left_k)), 1)
    left_smallest = tl.zeros((BLOCK_M, 1), tl.float32)
    right_scale = tl.load(down_weight_scale_ptr + n)
    right_smallest = tl.load(down_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high, left_low = ok_split_halves(left_tiles.load([tile_m * BLOCK_M, k]) * left_scale)
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 262144.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            left = tl.load(gelu_saved_ptr + (m * 4096 + left_k))
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(down_weight_ptr + (n * 4096 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    x_0 = tl.load(x_ptr + (m * 1024 + n))
    down_bias_1 = tl.load(down_bias_ptr + n)
    add_2 = product + down_bias_1
    add_3 = x_0 + add_2
    tl.store(add_ptr + (m * 1024 + n), add_3)


def launch_linear_add(
    device,
    gelu_saved,
    down_weight,
    down_weight_high,
    down_weight_low,
    down_weight_scale,
    down_weight_smallest,
    x,
    down_bias,
):
    add = torch.empty_strided((8192, 1024), (1024, 1), dtype=torch.float32, device=device)
    linear_add_kernel[(512,)](
        gelu_saved,
        down_weight,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
        add,
        ok_descriptor(gelu_saved, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_high, (1024, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_low, (1024, 4096), (4096, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return add


def ok_run(self, device, x, norm_weight, norm_bias, up_weight, up_bias, down_weight, down_bias):
    layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest = launch_layer_norm_linear(
        device,
        x,
        norm_weight,
        norm_bias,
    )
    up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest = launch_prepare_up_weight(
        device,
        up_weight,
    )
    gelu_saved = launch_layer_norm_linear_gelu(
        device,
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
    )
    del layer_norm_high, layer_norm_low, layer_norm_mean, layer_norm_saved, layer_norm_scale, layer_norm_smallest, up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest
    down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest = launch_prepare_down_weight(
        device,
        down_weight,
    )
    add = launch_linear_add(
        device,
        gelu_saved,
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
    )
    del down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest, gelu_saved
    return add


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (8192, 1024), (1024, 1), False),
    ("norm_weight", torch.float32, (1024,), (1,), False),
    ("norm_bias", torch.float32, (1024,), (1,), False),
    ("up_weight", torch.float32, (4096, 1024), (1024, 1), False),
    ("up_bias", torch.float32, (4096,), (1,), False),
    ("down_weight", torch.float32, (1024, 4096), (4096, 1), False),
    ("down_bias", torch.float32, (1024,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (
                x,
                self.norm.weight,
                self.norm.bias,
                self.up.weight,
                self.up.bias,
                self.down.weight,
                self.down.bias,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('2b6b7a10204b36ba5fcb8eb0e888f979','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (1024,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and type(linear := self.up) is torch.nn.Linear
            and not (linear._forward_pre_hooks or linear._forward_hooks)
            and isinstance(linear.weight, torch.Tensor)
            and isinstance(linear.bias, torch.Tensor)
            and ''forward'' not in linear.__dict__
            and type(linear_1 := self.down) is torch.nn.Linear
            and not (linear_1._forward_pre_hooks or linear_1._forward_hooks)
            and isinstance(linear_1.weight, torch.Tensor)
            and isinstance(linear_1.bias, torch.Tensor)
            and ''forward'' not in linear_1.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def ok_one_plus_erf(x):
    """Within 2e-7, from a minimax polynomial for log2(erfc(|x|))."""
    size = tl.abs(x)
    power = tl.fma(size, -2.99907188e-05, 0.000331651274)
    power = tl.fma(power, size, -0.00115965388)
    power = tl.fma(power, size, -0.00125139009)
    power = tl.fma(power, size, 0.0286174957)
    power = tl.fma(power, size, -0.148623794)
    power = tl.fma(power, size, -0.918391228)
    tail = tl.exp2(tl.fma(power, size, -1.62791002) * size)
    return tl.where(x > 0, 2 - tail, tail)


@triton.jit
def ok_larger(a, b):
    return tl.maximum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_smaller(a, b):
    return tl.minimum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_fold_extreme(x, LARGEST: tl.constexpr):
    """Each row''s largest or smallest value, or NaN if it has one."""
    if LARGEST:
        best = tl.reduce(x, -1, ok_larger, keep_dims=True)
    else:
        best = tl.reduce(x, -1, ok_smaller, keep_dims=True)
    return best


@triton.jit
def ok_moments(x, present, count):
    mean = tl.sum(tl.where(present, x, 0.0), -1, keep_dims=True) / count
    apart = tl.where(present, x - mean, 0.0)
    return tl.zeros_like(mean) + count, mean, tl.sum(apart * apart, -1, keep_dims=True)


@triton.jit
def ok_tile_of(tile, TILES_M: tl.constexpr, TILES_N: tl.constexpr):
    """Walks bands of eight rows of tiles, so that neighbours share operands in L2."""
    band = tile // (8 * TILES_N)
    height = tl.minimum(TILES_M - band * 8, 8)
    within = tile % (8 * TILES_N)
    return band * 8 + within % height, within // height


@triton.jit
def ok_split_scale(largest, EXPONENT: tl.constexpr):
    """The power of two that brings `largest` to [2^EXPONENT, 2^(EXPONENT + 1)).

    It stays within 2^-60 and 2^60, so that the product of two is exact.
    """
    exponent = 254 + EXPONENT - ((largest.to(tl.int32, bitcast=True) >> 23) & 255)
    return (tl.minimum(tl.maximum(exponent, 67), 187) << 23).to(tl.float32, bitcast=True)


@triton.jit
def ok_inverse_scale(scale):
    return ((254 << 23) - scale.to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)


@triton.jit
def ok_doubtful_lines(largest, smallest, vanished, ENOUGH: tl.constexpr):
    too_small = (largest < ENOUGH) & ((largest > 0) | vanished) & (smallest < float("inf"))
    return tl.max((too_small | (largest == float("inf"))).to(tl.int32)) > 0


@triton.jit
def ok_split_failed(product, row_smallest, column_smallest, ENOUGH: tl.constexpr):
    """Whether a tile of scaled fp16 products is less accurate than fp32 would be.

    Two fp16 halves hold 20 bits or more of a scaled value above 2^-5, and nothing of one below
    2^-24. Where an operand has a smaller value, or overflowed, every row and column of the tile
    must be finite and reach ENOUGH, which dwarfs all that can have been lost.
    """
    smallest = tl.minimum(tl.min(row_smallest), tl.min(column_smallest))
    failed = smallest < 2.0**-5
    if failed:
        size = tl.where(product == product, tl.abs(product), float("inf"))
        vanished = smallest < 2.0**-24
        rows = ok_doubtful_lines(tl.max(size, 1, keep_dims=True), row_smallest, vanished, ENOUGH)
        columns = tl.max(size, 0, keep_dims=True)
        failed = rows | ok_doubtful_lines(columns, column_smallest, vanished, ENOUGH)
    return failed


def ok_descriptor(tensor, shape, strides, block):
    if tensor.data_ptr() % 16:  # the copy engine needs an aligned start
        span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides))
        tensor = tensor.as_strided((span,), (1,)).clone()
    return TensorDescriptor(tensor, shape, strides, block)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 8192 rows of 1024.
# Computes layer_norm, linear.
# Schedule: block_cols=1024, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def layer_norm_linear_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_high_ptr,
    layer_norm_low_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 1024) + col)
    count_r0, mean_r0, deviations_r0 = ok_moments(x_0, True, 1024)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.0009765625
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    abs_10 = tl.abs(add_9)
    max_r1 = abs_10
    max_r1 = ok_fold_extreme(max_r1, True)
    eq_11 = add_9 == 0.0
    where_12 = tl.where(eq_11, float("inf"), abs_10)
    min_r2 = where_12
    min_r2 = ok_fold_extreme(min_r2, False)
    tl.store(layer_norm_mean_ptr + row, mean_r0)
    tl.store(layer_norm_saved_ptr + row, rsqrt_4)
    split_scale_13 = ok_split_scale(max_r1, 14)
    tl.store(layer_norm_scale_ptr + row, split_scale_13)
    mul_14 = max_r1 * split_scale_13
    lt_15 = mul_14 < 65504.0
    mul_16 = min_r2 * split_scale_13
    where_17 = tl.where(lt_15, mul_16, 0.0)
    tl.store(layer_norm_smallest_ptr + row, where_17)
    mul_18 = add_9 * split_scale_13
    cast_19 = mul_18.to(tl.float16).to(tl.float32)
    tl.store(layer_norm_high_ptr + (row * 1024) + col, cast_19)
    sub_20 = mul_18 - cast_19
    tl.store(layer_norm_low_ptr + (row * 1024) + col, sub_20)


def launch_layer_norm_linear(device, x, norm_weight, norm_bias):
    layer_norm_mean = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_saved = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_high = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_low = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_scale = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_linear_kernel[(8192,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest


# Reduction of 4096 rows of 1024.
# Computes linear.
# Schedule: block_cols=1024, block_rows=4, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_up_weight_kernel(
    up_weight_ptr,
    up_weight_high_ptr,
    up_weight_low_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 4
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    up_weight_0 = tl.load(up_weight_ptr + (row * 1024) + col)
    abs_1 = tl.abs(up_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = up_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(up_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(up_weight_smallest_ptr + row, where_8)
    mul_9 = up_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(up_weight_high_ptr + (row * 1024) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(up_weight_low_ptr + (row * 1024) + col, sub_11)


def launch_prepare_up_weight(device, up_weight):
    up_weight_high = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_low = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_scale = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    up_weight_smallest = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_up_weight_kernel[(1024,)](
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest


# Matmul of 8192 x 4096 x 1024 (m, n, k), batch 1, in fp16x3.
# Computes layer_norm, linear, gelu.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=8, swap=0, tma=1, warps=8.
@triton.jit
def layer_norm_linear_gelu_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
    up_weight_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
    up_bias_ptr,
    gelu_saved_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 2048, 64, 32)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 1024
    left_scale = tl.load(layer_norm_scale_ptr + m)
    left_smallest = tl.load(layer_norm_smallest_ptr + m)
    right_scale = tl.load(up_weight_scale_ptr + n)
    right_smallest = tl.load(up_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 131072.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            x_0 = tl.load(x_ptr + (m * 1024 + left_k))
            layer_norm_mean_1 = tl.load(layer_norm_mean_ptr + m)
            sub_2 = x_0 - layer_norm_mean_1
            layer_norm_saved_3 = tl.load(layer_norm_saved_ptr + m)
            mul_4 = sub_2 * layer_norm_saved_3
            norm_weight_5 = tl.load(norm_weight_ptr + left_k)
            mul_6 = mul_4 * norm_weight_5
            norm_bias_7 = tl.load(norm_bias_ptr + left_k)
            add_8 = mul_6 + norm_bias_7
            left = add_8
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(up_weight_ptr + (n * 1024 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    up_bias_9 = tl.load(up_bias_ptr + n)
    add_10 = product + up_bias_9
    mul_11 = add_10 * 0.5
    mul_12 = add_10 * 0.7071067811865476
    one_plus_erf_13 = ok_one_plus_erf(mul_12)
    mul_14 = mul_11 * one_plus_erf_13
    tl.store(gelu_saved_ptr + (m * 4096 + n), mul_14)


def launch_layer_norm_linear_gelu(
    device,
    x,
    layer_norm_mean,
    layer_norm_saved,
    norm_weight,
    norm_bias,
    layer_norm_high,
    layer_norm_low,
    layer_norm_scale,
    layer_norm_smallest,
    up_weight,
    up_weight_high,
    up_weight_low,
    up_weight_scale,
    up_weight_smallest,
    up_bias,
):
    gelu_saved = torch.empty_strided((8192, 4096), (4096, 1), dtype=torch.float32, device=device)
    layer_norm_linear_gelu_kernel[(2048,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
        gelu_saved,
        ok_descriptor(layer_norm_high, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(layer_norm_low, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_high, (4096, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_low, (4096, 1024), (1024, 1), (128, 64)),
        num_warps=8,
        num_stages=8,
        enable_fp_fusion=False,
    )
    return gelu_saved


# Reduction of 8192 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_gelu_kernel(
    gelu_saved_ptr,
    gelu_high_ptr,
    gelu_low_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    gelu_saved_0 = tl.load(gelu_saved_ptr + (row * 4096) + col)
    abs_1 = tl.abs(gelu_saved_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = gelu_saved_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(gelu_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(gelu_smallest_ptr + row, where_8)
    mul_9 = gelu_saved_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(gelu_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(gelu_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_gelu(device, gelu_saved):
    gelu_high = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_low = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_scale = torch.empty_strided((1, 8192, 1), (8192, 1, 1), dtype=torch.float32, device=device)
    gelu_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_gelu_kernel[(8192,)](
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return gelu_high, gelu_low, gelu_scale, gelu_smallest


# Reduction of 1024 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_down_weight_kernel(
    down_weight_ptr,
    down_weight_high_ptr,
    down_weight_low_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    down_weight_0 = tl.load(down_weight_ptr + (row * 4096) + col)
    abs_1 = tl.abs(down_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = down_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(down_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(down_weight_smallest_ptr + row, where_8)
    mul_9 = down_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(down_weight_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(down_weight_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_down_weight(device, down_weight):
    down_weight_high = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_low = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_scale = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    down_weight_smallest = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_down_weight_kernel[(1024,)](
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest


# Matmul of 8192 x 1024 x 4096 (m, n, k), batch 1, in fp16x3.
# Computes linear_1, add.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def linear_add_kernel(
    gelu_saved_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
    down_weight_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
    x_ptr,
    down_bias_ptr,
    add_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 512, 64, 8)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 4096
    left_scale = tl.load(gelu_scale_ptr + m)
    left_smallest = tl.load(gelu_smallest_ptr + m)
    right_scale = tl.load(down_weight_scale_ptr + n)
    right_smallest = tl.load(down_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 262144.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            left = tl.load(gelu_saved_ptr + (m * 4096 + left_k))
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(down_weight_ptr + (n * 4096 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    x_0 = tl.load(x_ptr + (m * 1024 + n))
    down_bias_1 = tl.load(down_bias_ptr + n)
    add_2 = product + down_bias_1
    add_3 = x_0 + add_2
    tl.store(add_ptr + (m * 1024 + n), add_3)


def launch_linear_add(
    device,
    gelu_saved,
    gelu_high,
    gelu_low,
    gelu_scale,
    gelu_smallest,
    down_weight,
    down_weight_high,
    down_weight_low,
    down_weight_scale,
    down_weight_smallest,
    x,
    down_bias,
):
    add = torch.empty_strided((8192, 1024), (1024, 1), dtype=torch.float32, device=device)
    linear_add_kernel[(512,)](
        gelu_saved,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
        add,
        ok_descriptor(gelu_high, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(gelu_low, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_high, (1024, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_low, (1024, 4096), (4096, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return add


def ok_run(self, device, x, norm_weight, norm_bias, up_weight, up_bias, down_weight, down_bias):
    layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest = launch_layer_norm_linear(
        device,
        x,
        norm_weight,
        norm_bias,
    )
    up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest = launch_prepare_up_weight(
        device,
        up_weight,
    )
    gelu_saved = launch_layer_norm_linear_gelu(
        device,
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
    )
    del layer_norm_high, layer_norm_low, layer_norm_mean, layer_norm_saved, layer_norm_scale, layer_norm_smallest, up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest
    gelu_high, gelu_low, gelu_scale, gelu_smallest = launch_prepare_gelu(device, gelu_saved)
    down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest = launch_prepare_down_weight(
        device,
        down_weight,
    )
    add = launch_linear_add(
        device,
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
    )
    del down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest, gelu_high, gelu_low, gelu_saved, gelu_scale, gelu_smallest
    return add


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (8192, 1024), (1024, 1), False),
    ("norm_weight", torch.float32, (1024,), (1,), False),
    ("norm_bias", torch.float32, (1024,), (1,), False),
    ("up_weight", torch.float32, (4096, 1024), (1024, 1), False),
    ("up_bias", torch.float32, (4096,), (1,), False),
    ("down_weight", torch.float32, (1024, 4096), (4096, 1), False),
    ("down_bias", torch.float32, (1024,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (
                x,
                self.norm.weight,
                self.norm.bias,
                self.up.weight,
                self.up.bias,
                self.down.weight,
                self.down.bias,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('658519e10bf7ed68755073d774483f7f','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (1024,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and type(linear := self.up) is torch.nn.Linear
            and not (linear._forward_pre_hooks or linear._forward_hooks)
            and isinstance(linear.weight, torch.Tensor)
            and isinstance(linear.bias, torch.Tensor)
            and ''forward'' not in linear.__dict__
            and type(linear_1 := self.down) is torch.nn.Linear
            and not (linear_1._forward_pre_hooks or linear_1._forward_hooks)
            and isinstance(linear_1.weight, torch.Tensor)
            and isinstance(linear_1.bias, torch.Tensor)
            and ''forward'' not in linear_1.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def ok_one_plus_erf(x):
    """Within 2e-7, from a minimax polynomial for log2(erfc(|x|))."""
    size = tl.abs(x)
    power = tl.fma(size, -2.99907188e-05, 0.000331651274)
    power = tl.fma(power, size, -0.00115965388)
    power = tl.fma(power, size, -0.00125139009)
    power = tl.fma(power, size, 0.0286174957)
    power = tl.fma(power, size, -0.148623794)
    power = tl.fma(power, size, -0.918391228)
    tail = tl.exp2(tl.fma(power, size, -1.62791002) * size)
    return tl.where(x > 0, 2 - tail, tail)


@triton.jit
def ok_larger(a, b):
    return tl.maximum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_smaller(a, b):
    return tl.minimum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_fold_extreme(x, LARGEST: tl.constexpr):
    """Each row''s largest or smallest value, or NaN if it has one."""
    if LARGEST:
        best = tl.reduce(x, -1, ok_larger, keep_dims=True)
    else:
        best = tl.reduce(x, -1, ok_smaller, keep_dims=True)
    return best


@triton.jit
def ok_moments(x, present, count):
    mean = tl.sum(tl.where(present, x, 0.0), -1, keep_dims=True) / count
    apart = tl.where(present, x - mean, 0.0)
    return tl.zeros_like(mean) + count, mean, tl.sum(apart * apart, -1, keep_dims=True)


@triton.jit
def ok_tile_of(tile, TILES_M: tl.constexpr, TILES_N: tl.constexpr):
    """Walks bands of eight rows of tiles, so that neighbours share operands in L2."""
    band = tile // (8 * TILES_N)
    height = tl.minimum(TILES_M - band * 8, 8)
    within = tile % (8 * TILES_N)
    return band * 8 + within % height, within // height


@triton.jit
def ok_split_scale(largest, EXPONENT: tl.constexpr):
    """The power of two that brings `largest` to [2^EXPONENT, 2^(EXPONENT + 1)).

    It stays within 2^-60 and 2^60, so that the product of two is exact.
    """
    exponent = 254 + EXPONENT - ((largest.to(tl.int32, bitcast=True) >> 23) & 255)
    return (tl.minimum(tl.maximum(exponent, 67), 187) << 23).to(tl.float32, bitcast=True)


@triton.jit
def ok_inverse_scale(scale):
    return ((254 << 23) - scale.to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)


@triton.jit
def ok_doubtful_lines(largest, smallest, vanished, ENOUGH: tl.constexpr):
    too_small = (largest < ENOUGH) & ((largest > 0) | vanished) & (smallest < float("inf"))
    return tl.max((too_small | (largest == float("inf"))).to(tl.int32)) > 0


@triton.jit
def ok_split_failed(product, row_smallest, column_smallest, ENOUGH: tl.constexpr):
    """Whether a tile of scaled fp16 products is less accurate than fp32 would be.

    Two fp16 halves hold 20 bits or more of a scaled value above 2^-5, and nothing of one below
    2^-24. Where an operand has a smaller value, or overflowed, every row and column of the tile
    must be finite and reach ENOUGH, which dwarfs all that can have been lost.
    """
    smallest = tl.minimum(tl.min(row_smallest), tl.min(column_smallest))
    failed = smallest < 2.0**-5
    if failed:
        size = tl.where(product == product, tl.abs(product), float("inf"))
        vanished = smallest < 2.0**-24
        rows = ok_doubtful_lines(tl.max(size, 1, keep_dims=True), row_smallest, vanished, ENOUGH)
        columns = tl.max(size, 0, keep_dims=True)
        failed = rows | ok_doubtful_lines(columns, column_smallest, vanished, ENOUGH)
    return failed


def ok_descriptor(tensor, shape, strides, block):
    if tensor.data_ptr() % 16:  # the copy engine needs an aligned start
        span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides))
        tensor = tensor.as_strided((span,), (1,)).clone()
    return TensorDescriptor(tensor, shape, strides, block)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 8192 rows of 1024.
# Computes layer_norm, linear.
# Schedule: block_cols=1024, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def layer_norm_linear_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_high_ptr,
    layer_norm_low_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 1024) + col)
    count_r0, mean_r0, deviations_r0 = ok_moments(x_0, True, 1024)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.0009765625
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    abs_10 = tl.abs(add_9)
    max_r1 = abs_10
    max_r1 = ok_fold_extreme(max_r1, True)
    eq_11 = add_9 == 0.0
    where_12 = tl.where(eq_11, float("inf"), abs_10)
    min_r2 = where_12
    min_r2 = ok_fold_extreme(min_r2, False)
    tl.store(layer_norm_mean_ptr + row, mean_r0)
    tl.store(layer_norm_saved_ptr + row, rsqrt_4)
    split_scale_13 = ok_split_scale(max_r1, 14)
    tl.store(layer_norm_scale_ptr + row, split_scale_13)
    mul_14 = max_r1 * split_scale_13
    lt_15 = mul_14 < 65504.0
    mul_16 = min_r2 * split_scale_13
    where_17 = tl.where(lt_15, mul_16, 0.0)
    tl.store(layer_norm_smallest_ptr + row, where_17)
    mul_18 = add_9 * split_scale_13
    cast_19 = mul_18.to(tl.float16).to(tl.float32)
    tl.store(layer_norm_high_ptr + (row * 1024) + col, cast_19)
    sub_20 = mul_18 - cast_19
    tl.store(layer_norm_low_ptr + (row * 1024) + col, sub_20)


def launch_layer_norm_linear(device, x, norm_weight, norm_bias):
    layer_norm_mean = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_saved = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_high = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_low = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_scale = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_linear_kernel[(8192,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest


# Reduction of 4096 rows of 1024.
# Computes linear.
# Schedule: block_cols=1024, block_rows=4, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_up_weight_kernel(
    up_weight_ptr,
    up_weight_high_ptr,
    up_weight_low_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 4
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    up_weight_0 = tl.load(up_weight_ptr + (row * 1024) + col)
    abs_1 = tl.abs(up_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = up_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(up_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(up_weight_smallest_ptr + row, where_8)
    mul_9 = up_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(up_weight_high_ptr + (row * 1024) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(up_weight_low_ptr + (row * 1024) + col, sub_11)


def launch_prepare_up_weight(device, up_weight):
    up_weight_high = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_low = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_scale = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    up_weight_smallest = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_up_weight_kernel[(1024,)](
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest


# Matmul of 8192 x 4096 x 1024 (m, n, k), batch 1, in fp16x3.
# Computes layer_norm, linear, gelu.
# Schedule: block_k=32, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=6, swap=0, tma=1, warps=8.
@triton.jit
def layer_norm_linear_gelu_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
    up_weight_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
    up_bias_ptr,
    gelu_saved_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 32
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 2048, 64, 32)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 1024
    left_scale = tl.load(layer_norm_scale_ptr + m)
    left_smallest = tl.load(layer_norm_smallest_ptr + m)
    right_scale = tl.load(up_weight_scale_ptr + n)
    right_smallest = tl.load(up_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 131072.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            x_0 = tl.load(x_ptr + (m * 1024 + left_k))
            layer_norm_mean_1 = tl.load(layer_norm_mean_ptr + m)
            sub_2 = x_0 - layer_norm_mean_1
            layer_norm_saved_3 = tl.load(layer_norm_saved_ptr + m)
            mul_4 = sub_2 * layer_norm_saved_3
            norm_weight_5 = tl.load(norm_weight_ptr + left_k)
            mul_6 = mul_4 * norm_weight_5
            norm_bias_7 = tl.load(norm_bias_ptr + left_k)
            add_8 = mul_6 + norm_bias_7
            left = add_8
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(up_weight_ptr + (n * 1024 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    up_bias_9 = tl.load(up_bias_ptr + n)
    add_10 = product + up_bias_9
    mul_11 = add_10 * 0.5
    mul_12 = add_10 * 0.7071067811865476
    one_plus_erf_13 = ok_one_plus_erf(mul_12)
    mul_14 = mul_11 * one_plus_erf_13
    tl.store(gelu_saved_ptr + (m * 4096 + n), mul_14)


def launch_layer_norm_linear_gelu(
    device,
    x,
    layer_norm_mean,
    layer_norm_saved,
    norm_weight,
    norm_bias,
    layer_norm_high,
    layer_norm_low,
    layer_norm_scale,
    layer_norm_smallest,
    up_weight,
    up_weight_high,
    up_weight_low,
    up_weight_scale,
    up_weight_smallest,
    up_bias,
):
    gelu_saved = torch.empty_strided((8192, 4096), (4096, 1), dtype=torch.float32, device=device)
    layer_norm_linear_gelu_kernel[(2048,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
        gelu_saved,
        ok_descriptor(layer_norm_high, (8192, 1024), (1024, 1), (128, 32)),
        ok_descriptor(layer_norm_low, (8192, 1024), (1024, 1), (128, 32)),
        ok_descriptor(up_weight_high, (4096, 1024), (1024, 1), (128, 32)),
        ok_descriptor(up_weight_low, (4096, 1024), (1024, 1), (128, 32)),
        num_warps=8,
        num_stages=6,
        enable_fp_fusion=False,
    )
    return gelu_saved


# Reduction of 8192 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_gelu_kernel(
    gelu_saved_ptr,
    gelu_high_ptr,
    gelu_low_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    gelu_saved_0 = tl.load(gelu_saved_ptr + (row * 4096) + col)
    abs_1 = tl.abs(gelu_saved_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = gelu_saved_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(gelu_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(gelu_smallest_ptr + row, where_8)
    mul_9 = gelu_saved_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(gelu_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(gelu_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_gelu(device, gelu_saved):
    gelu_high = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_low = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_scale = torch.empty_strided((1, 8192, 1), (8192, 1, 1), dtype=torch.float32, device=device)
    gelu_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_gelu_kernel[(8192,)](
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return gelu_high, gelu_low, gelu_scale, gelu_smallest


# Reduction of 1024 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_down_weight_kernel(
    down_weight_ptr,
    down_weight_high_ptr,
    down_weight_low_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    down_weight_0 = tl.load(down_weight_ptr + (row * 4096) + col)
    abs_1 = tl.abs(down_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = down_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(down_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(down_weight_smallest_ptr + row, where_8)
    mul_9 = down_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(down_weight_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(down_weight_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_down_weight(device, down_weight):
    down_weight_high = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_low = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_scale = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    down_weight_smallest = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_down_weight_kernel[(1024,)](
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest


# Matmul of 8192 x 1024 x 4096 (m, n, k), batch 1, in fp16x3.
# Computes linear_1, add.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def linear_add_kernel(
    gelu_saved_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
    down_weight_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
    x_ptr,
    down_bias_ptr,
    add_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 512, 64, 8)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 4096
    left_scale = tl.load(gelu_scale_ptr + m)
    left_smallest = tl.load(gelu_smallest_ptr + m)
    right_scale = tl.load(down_weight_scale_ptr + n)
    right_smallest = tl.load(down_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 262144.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            left = tl.load(gelu_saved_ptr + (m * 4096 + left_k))
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(down_weight_ptr + (n * 4096 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    x_0 = tl.load(x_ptr + (m * 1024 + n))
    down_bias_1 = tl.load(down_bias_ptr + n)
    add_2 = product + down_bias_1
    add_3 = x_0 + add_2
    tl.store(add_ptr + (m * 1024 + n), add_3)


def launch_linear_add(
    device,
    gelu_saved,
    gelu_high,
    gelu_low,
    gelu_scale,
    gelu_smallest,
    down_weight,
    down_weight_high,
    down_weight_low,
    down_weight_scale,
    down_weight_smallest,
    x,
    down_bias,
):
    add = torch.empty_strided((8192, 1024), (1024, 1), dtype=torch.float32, device=device)
    linear_add_kernel[(512,)](
        gelu_saved,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
        add,
        ok_descriptor(gelu_high, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(gelu_low, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_high, (1024, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_low, (1024, 4096), (4096, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return add


def ok_run(self, device, x, norm_weight, norm_bias, up_weight, up_bias, down_weight, down_bias):
    layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest = launch_layer_norm_linear(
        device,
        x,
        norm_weight,
        norm_bias,
    )
    up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest = launch_prepare_up_weight(
        device,
        up_weight,
    )
    gelu_saved = launch_layer_norm_linear_gelu(
        device,
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
    )
    del layer_norm_high, layer_norm_low, layer_norm_mean, layer_norm_saved, layer_norm_scale, layer_norm_smallest, up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest
    gelu_high, gelu_low, gelu_scale, gelu_smallest = launch_prepare_gelu(device, gelu_saved)
    down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest = launch_prepare_down_weight(
        device,
        down_weight,
    )
    add = launch_linear_add(
        device,
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
    )
    del down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest, gelu_high, gelu_low, gelu_saved, gelu_scale, gelu_smallest
    return add


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (8192, 1024), (1024, 1), False),
    ("norm_weight", torch.float32, (1024,), (1,), False),
    ("norm_bias", torch.float32, (1024,), (1,), False),
    ("up_weight", torch.float32, (4096, 1024), (1024, 1), False),
    ("up_bias", torch.float32, (4096,), (1,), False),
    ("down_weight", torch.float32, (1024, 4096), (4096, 1), False),
    ("down_bias", torch.float32, (1024,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (
                x,
                self.norm.weight,
                self.norm.bias,
                self.up.weight,
                self.up.bias,
                self.down.weight,
                self.down.bias,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('254f77a96e1fcd18292d790bff701c20','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (1024,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and type(linear := self.up) is torch.nn.Linear
            and not (linear._forward_pre_hooks or linear._forward_hooks)
            and isinstance(linear.weight, torch.Tensor)
            and isinstance(linear.bias, torch.Tensor)
            and ''forward'' not in linear.__dict__
            and type(linear_1 := self.down) is torch.nn.Linear
            and not (linear_1._forward_pre_hooks or linear_1._forward_hooks)
            and isinstance(linear_1.weight, torch.Tensor)
            and isinstance(linear_1.bias, torch.Tensor)
            and ''forward'' not in linear_1.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def ok_one_plus_erf(x):
    """Within 2e-7, from a minimax polynomial for log2(erfc(|x|))."""
    size = tl.abs(x)
    power = tl.fma(size, -2.99907188e-05, 0.000331651274)
    power = tl.fma(power, size, -0.00115965388)
    power = tl.fma(power, size, -0.00125139009)
    power = tl.fma(power, size, 0.0286174957)
    power = tl.fma(power, size, -0.148623794)
    power = tl.fma(power, size, -0.918391228)
    tail = tl.exp2(tl.fma(power, size, -1.62791002) * size)
    return tl.where(x > 0, 2 - tail, tail)


@triton.jit
def ok_larger(a, b):
    return tl.maximum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_smaller(a, b):
    return tl.minimum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_fold_extreme(x, LARGEST: tl.constexpr):
    """Each row''s largest or smallest value, or NaN if it has one."""
    if LARGEST:
        best = tl.reduce(x, -1, ok_larger, keep_dims=True)
    else:
        best = tl.reduce(x, -1, ok_smaller, keep_dims=True)
    return best


@triton.jit
def ok_moments(x, present, count):
    mean = tl.sum(tl.where(present, x, 0.0), -1, keep_dims=True) / count
    apart = tl.where(present, x - mean, 0.0)
    return tl.zeros_like(mean) + count, mean, tl.sum(apart * apart, -1, keep_dims=True)


@triton.jit
def ok_tile_of(tile, TILES_M: tl.constexpr, TILES_N: tl.constexpr):
    """Walks bands of eight rows of tiles, so that neighbours share operands in L2."""
    band = tile // (8 * TILES_N)
    height = tl.minimum(TILES_M - band * 8, 8)
    within = tile % (8 * TILES_N)
    return band * 8 + within % height, within // height


@triton.jit
def ok_split_scale(largest, EXPONENT: tl.constexpr):
    """The power of two that brings `largest` to [2^EXPONENT, 2^(EXPONENT + 1)).

    It stays within 2^-60 and 2^60, so that the product of two is exact.
    """
    exponent = 254 + EXPONENT - ((largest.to(tl.int32, bitcast=True) >> 23) & 255)
    return (tl.minimum(tl.maximum(exponent, 67), 187) << 23).to(tl.float32, bitcast=True)


@triton.jit
def ok_inverse_scale(scale):
    return ((254 << 23) - scale.to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)


@triton.jit
def ok_doubtful_lines(largest, smallest, vanished, ENOUGH: tl.constexpr):
    too_small = (largest < ENOUGH) & ((largest > 0) | vanished) & (smallest < float("inf"))
    return tl.max((too_small | (largest == float("inf"))).to(tl.int32)) > 0


@triton.jit
def ok_split_failed(product, row_smallest, column_smallest, ENOUGH: tl.constexpr):
    """Whether a tile of scaled fp16 products is less accurate than fp32 would be.

    Two fp16 halves hold 20 bits or more of a scaled value above 2^-5, and nothing of one below
    2^-24. Where an operand has a smaller value, or overflowed, every row and column of the tile
    must be finite and reach ENOUGH, which dwarfs all that can have been lost.
    """
    smallest = tl.minimum(tl.min(row_smallest), tl.min(column_smallest))
    failed = smallest < 2.0**-5
    if failed:
        size = tl.where(product == product, tl.abs(product), float("inf"))
        vanished = smallest < 2.0**-24
        rows = ok_doubtful_lines(tl.max(size, 1, keep_dims=True), row_smallest, vanished, ENOUGH)
        columns = tl.max(size, 0, keep_dims=True)
        failed = rows | ok_doubtful_lines(columns, column_smallest, vanished, ENOUGH)
    return failed


def ok_descriptor(tensor, shape, strides, block):
    if tensor.data_ptr() % 16:  # the copy engine needs an aligned start
        span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides))
        tensor = tensor.as_strided((span,), (1,)).clone()
    return TensorDescriptor(tensor, shape, strides, block)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 8192 rows of 1024.
# Computes layer_norm, linear.
# Schedule: block_cols=1024, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def layer_norm_linear_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_high_ptr,
    layer_norm_low_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 1024) + col)
    count_r0, mean_r0, deviations_r0 = ok_moments(x_0, True, 1024)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.0009765625
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    abs_10 = tl.abs(add_9)
    max_r1 = abs_10
    max_r1 = ok_fold_extreme(max_r1, True)
    eq_11 = add_9 == 0.0
    where_12 = tl.where(eq_11, float("inf"), abs_10)
    min_r2 = where_12
    min_r2 = ok_fold_extreme(min_r2, False)
    tl.store(layer_norm_mean_ptr + row, mean_r0)
    tl.store(layer_norm_saved_ptr + row, rsqrt_4)
    split_scale_13 = ok_split_scale(max_r1, 14)
    tl.store(layer_norm_scale_ptr + row, split_scale_13)
    mul_14 = max_r1 * split_scale_13
    lt_15 = mul_14 < 65504.0
    mul_16 = min_r2 * split_scale_13
    where_17 = tl.where(lt_15, mul_16, 0.0)
    tl.store(layer_norm_smallest_ptr + row, where_17)
    mul_18 = add_9 * split_scale_13
    cast_19 = mul_18.to(tl.float16).to(tl.float32)
    tl.store(layer_norm_high_ptr + (row * 1024) + col, cast_19)
    sub_20 = mul_18 - cast_19
    tl.store(layer_norm_low_ptr + (row * 1024) + col, sub_20)


def launch_layer_norm_linear(device, x, norm_weight, norm_bias):
    layer_norm_mean = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_saved = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_high = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_low = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_scale = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_linear_kernel[(8192,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest


# Reduction of 4096 rows of 1024.
# Computes linear.
# Schedule: block_cols=1024, block_rows=4, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_up_weight_kernel(
    up_weight_ptr,
    up_weight_high_ptr,
    up_weight_low_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 4
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    up_weight_0 = tl.load(up_weight_ptr + (row * 1024) + col)
    abs_1 = tl.abs(up_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = up_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(up_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(up_weight_smallest_ptr + row, where_8)
    mul_9 = up_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(up_weight_high_ptr + (row * 1024) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(up_weight_low_ptr + (row * 1024) + col, sub_11)


def launch_prepare_up_weight(device, up_weight):
    up_weight_high = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_low = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_scale = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    up_weight_smallest = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_up_weight_kernel[(1024,)](
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest


# Matmul of 8192 x 4096 x 1024 (m, n, k), batch 1, in fp16x3.
# Computes layer_norm, linear, gelu.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def layer_norm_linear_gelu_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
    up_weight_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
    up_bias_ptr,
    gelu_saved_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 2048, 64, 32)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 1024
    left_scale = tl.load(layer_norm_scale_ptr + m)
    left_smallest = tl.load(layer_norm_smallest_ptr + m)
    right_scale = tl.load(up_weight_scale_ptr + n)
    right_smallest = tl.load(up_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 131072.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            x_0 = tl.load(x_ptr + (m * 1024 + left_k))
            layer_norm_mean_1 = tl.load(layer_norm_mean_ptr + m)
            sub_2 = x_0 - layer_norm_mean_1
            layer_norm_saved_3 = tl.load(layer_norm_saved_ptr + m)
            mul_4 = sub_2 * layer_norm_saved_3
            norm_weight_5 = tl.load(norm_weight_ptr + left_k)
            mul_6 = mul_4 * norm_weight_5
            norm_bias_7 = tl.load(norm_bias_ptr + left_k)
            add_8 = mul_6 + norm_bias_7
            left = add_8
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(up_weight_ptr + (n * 1024 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    up_bias_9 = tl.load(up_bias_ptr + n)
    add_10 = product + up_bias_9
    mul_11 = add_10 * 0.5
    mul_12 = add_10 * 0.7071067811865476
    one_plus_erf_13 = ok_one_plus_erf(mul_12)
    mul_14 = mul_11 * one_plus_erf_13
    tl.store(gelu_saved_ptr + (m * 4096 + n), mul_14)


def launch_layer_norm_linear_gelu(
    device,
    x,
    layer_norm_mean,
    layer_norm_saved,
    norm_weight,
    norm_bias,
    layer_norm_high,
    layer_norm_low,
    layer_norm_scale,
    layer_norm_smallest,
    up_weight,
    up_weight_high,
    up_weight_low,
    up_weight_scale,
    up_weight_smallest,
    up_bias,
):
    gelu_saved = torch.empty_strided((8192, 4096), (4096, 1), dtype=torch.float32, device=device)
    layer_norm_linear_gelu_kernel[(2048,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
        gelu_saved,
        ok_descriptor(layer_norm_high, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(layer_norm_low, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_high, (4096, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_low, (4096, 1024), (1024, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return gelu_saved


# Reduction of 8192 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_gelu_kernel(
    gelu_saved_ptr,
    gelu_high_ptr,
    gelu_low_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    gelu_saved_0 = tl.load(gelu_saved_ptr + (row * 4096) + col)
    abs_1 = tl.abs(gelu_saved_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = gelu_saved_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(gelu_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(gelu_smallest_ptr + row, where_8)
    mul_9 = gelu_saved_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(gelu_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(gelu_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_gelu(device, gelu_saved):
    gelu_high = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_low = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_scale = torch.empty_strided((1, 8192, 1), (8192, 1, 1), dtype=torch.float32, device=device)
    gelu_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_gelu_kernel[(8192,)](
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return gelu_high, gelu_low, gelu_scale, gelu_smallest


# Reduction of 1024 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_down_weight_kernel(
    down_weight_ptr,
    down_weight_high_ptr,
    down_weight_low_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    down_weight_0 = tl.load(down_weight_ptr + (row * 4096) + col)
    abs_1 = tl.abs(down_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = down_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(down_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(down_weight_smallest_ptr + row, where_8)
    mul_9 = down_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(down_weight_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(down_weight_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_down_weight(device, down_weight):
    down_weight_high = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_low = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_scale = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    down_weight_smallest = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_down_weight_kernel[(1024,)](
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest


# Matmul of 8192 x 1024 x 4096 (m, n, k), batch 1, in fp16x3.
# Computes linear_1, add.
# Schedule: block_k=64, block_m=64, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=4.
@triton.jit
def linear_add_kernel(
    gelu_saved_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
    down_weight_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
    x_ptr,
    down_bias_ptr,
    add_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 64
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 1024, 128, 8)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 4096
    left_scale = tl.load(gelu_scale_ptr + m)
    left_smallest = tl.load(gelu_smallest_ptr + m)
    right_scale = tl.load(down_weight_scale_ptr + n)
    right_smallest = tl.load(down_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 262144.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            left = tl.load(gelu_saved_ptr + (m * 4096 + left_k))
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(down_weight_ptr + (n * 4096 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    x_0 = tl.load(x_ptr + (m * 1024 + n))
    down_bias_1 = tl.load(down_bias_ptr + n)
    add_2 = product + down_bias_1
    add_3 = x_0 + add_2
    tl.store(add_ptr + (m * 1024 + n), add_3)


def launch_linear_add(
    device,
    gelu_saved,
    gelu_high,
    gelu_low,
    gelu_scale,
    gelu_smallest,
    down_weight,
    down_weight_high,
    down_weight_low,
    down_weight_scale,
    down_weight_smallest,
    x,
    down_bias,
):
    add = torch.empty_strided((8192, 1024), (1024, 1), dtype=torch.float32, device=device)
    linear_add_kernel[(1024,)](
        gelu_saved,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
        add,
        ok_descriptor(gelu_high, (8192, 4096), (4096, 1), (64, 64)),
        ok_descriptor(gelu_low, (8192, 4096), (4096, 1), (64, 64)),
        ok_descriptor(down_weight_high, (1024, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_low, (1024, 4096), (4096, 1), (128, 64)),
        num_warps=4,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return add


def ok_run(self, device, x, norm_weight, norm_bias, up_weight, up_bias, down_weight, down_bias):
    layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest = launch_layer_norm_linear(
        device,
        x,
        norm_weight,
        norm_bias,
    )
    up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest = launch_prepare_up_weight(
        device,
        up_weight,
    )
    gelu_saved = launch_layer_norm_linear_gelu(
        device,
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
    )
    del layer_norm_high, layer_norm_low, layer_norm_mean, layer_norm_saved, layer_norm_scale, layer_norm_smallest, up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest
    gelu_high, gelu_low, gelu_scale, gelu_smallest = launch_prepare_gelu(device, gelu_saved)
    down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest = launch_prepare_down_weight(
        device,
        down_weight,
    )
    add = launch_linear_add(
        device,
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
    )
    del down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest, gelu_high, gelu_low, gelu_saved, gelu_scale, gelu_smallest
    return add


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (8192, 1024), (1024, 1), False),
    ("norm_weight", torch.float32, (1024,), (1,), False),
    ("norm_bias", torch.float32, (1024,), (1,), False),
    ("up_weight", torch.float32, (4096, 1024), (1024, 1), False),
    ("up_bias", torch.float32, (4096,), (1,), False),
    ("down_weight", torch.float32, (1024, 4096), (4096, 1), False),
    ("down_bias", torch.float32, (1024,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (
                x,
                self.norm.weight,
                self.norm.bias,
                self.up.weight,
                self.up.bias,
                self.down.weight,
                self.down.bias,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('71e572be2a1f13298786ec324644a1d0','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (1024,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and type(linear := self.up) is torch.nn.Linear
            and not (linear._forward_pre_hooks or linear._forward_hooks)
            and isinstance(linear.weight, torch.Tensor)
            and isinstance(linear.bias, torch.Tensor)
            and ''forward'' not in linear.__dict__
            and type(linear_1 := self.down) is torch.nn.Linear
            and not (linear_1._forward_pre_hooks or linear_1._forward_hooks)
            and isinstance(linear_1.weight, torch.Tensor)
            and isinstance(linear_1.bias, torch.Tensor)
            and ''forward'' not in linear_1.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def ok_one_plus_erf(x):
    """Within 2e-7, from a minimax polynomial for log2(erfc(|x|))."""
    size = tl.abs(x)
    power = tl.fma(size, -2.99907188e-05, 0.000331651274)
    power = tl.fma(power, size, -0.00115965388)
    power = tl.fma(power, size, -0.00125139009)
    power = tl.fma(power, size, 0.0286174957)
    power = tl.fma(power, size, -0.148623794)
    power = tl.fma(power, size, -0.918391228)
    tail = tl.exp2(tl.fma(power, size, -1.62791002) * size)
    return tl.where(x > 0, 2 - tail, tail)


@triton.jit
def ok_larger(a, b):
    return tl.maximum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_smaller(a, b):
    return tl.minimum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_fold_extreme(x, LARGEST: tl.constexpr):
    """Each row''s largest or smallest value, or NaN if it has one."""
    if LARGEST:
        best = tl.reduce(x, -1, ok_larger, keep_dims=True)
    else:
        best = tl.reduce(x, -1, ok_smaller, keep_dims=True)
    return best


@triton.jit
def ok_moments(x, present, count):
    mean = tl.sum(tl.where(present, x, 0.0), -1, keep_dims=True) / count
    apart = tl.where(present, x - mean, 0.0)
    return tl.zeros_like(mean) + count, mean, tl.sum(apart * apart, -1, keep_dims=True)


@triton.jit
def ok_tile_of(tile, TILES_M: tl.constexpr, TILES_N: tl.constexpr):
    """Walks bands of eight rows of tiles, so that neighbours share operands in L2."""
    band = tile // (8 * TILES_N)
    height = tl.minimum(TILES_M - band * 8, 8)
    within = tile % (8 * TILES_N)
    return band * 8 + within % height, within // height


@triton.jit
def ok_split_scale(largest, EXPONENT: tl.constexpr):
    """The power of two that brings `largest` to [2^EXPONENT, 2^(EXPONENT + 1)).

    It stays within 2^-60 and 2^60, so that the product of two is exact.
    """
    exponent = 254 + EXPONENT - ((largest.to(tl.int32, bitcast=True) >> 23) & 255)
    return (tl.minimum(tl.maximum(exponent, 67), 187) << 23).to(tl.float32, bitcast=True)


@triton.jit
def ok_inverse_scale(scale):
    return ((254 << 23) - scale.to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)


@triton.jit
def ok_doubtful_lines(largest, smallest, vanished, ENOUGH: tl.constexpr):
    too_small = (largest < ENOUGH) & ((largest > 0) | vanished) & (smallest < float("inf"))
    return tl.max((too_small | (largest == float("inf"))).to(tl.int32)) > 0


@triton.jit
def ok_split_failed(product, row_smallest, column_smallest, ENOUGH: tl.constexpr):
    """Whether a tile of scaled fp16 products is less accurate than fp32 would be.

    Two fp16 halves hold 20 bits or more of a scaled value above 2^-5, and nothing of one below
    2^-24. Where an operand has a smaller value, or overflowed, every row and column of the tile
    must be finite and reach ENOUGH, which dwarfs all that can have been lost.
    """
    smallest = tl.minimum(tl.min(row_smallest), tl.min(column_smallest))
    failed = smallest < 2.0**-5
    if failed:
        size = tl.where(product == product, tl.abs(product), float("inf"))
        vanished = smallest < 2.0**-24
        rows = ok_doubtful_lines(tl.max(size, 1, keep_dims=True), row_smallest, vanished, ENOUGH)
        columns = tl.max(size, 0, keep_dims=True)
        failed = rows | ok_doubtful_lines(columns, column_smallest, vanished, ENOUGH)
    return failed


def ok_descriptor(tensor, shape, strides, block):
    if tensor.data_ptr() % 16:  # the copy engine needs an aligned start
        span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides))
        tensor = tensor.as_strided((span,), (1,)).clone()
    return TensorDescriptor(tensor, shape, strides, block)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 8192 rows of 1024.
# Computes layer_norm, linear.
# Schedule: block_cols=1024, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def layer_norm_linear_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_high_ptr,
    layer_norm_low_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 1024) + col)
    count_r0, mean_r0, deviations_r0 = ok_moments(x_0, True, 1024)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.0009765625
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    abs_10 = tl.abs(add_9)
    max_r1 = abs_10
    max_r1 = ok_fold_extreme(max_r1, True)
    eq_11 = add_9 == 0.0
    where_12 = tl.where(eq_11, float("inf"), abs_10)
    min_r2 = where_12
    min_r2 = ok_fold_extreme(min_r2, False)
    tl.store(layer_norm_mean_ptr + row, mean_r0)
    tl.store(layer_norm_saved_ptr + row, rsqrt_4)
    split_scale_13 = ok_split_scale(max_r1, 14)
    tl.store(layer_norm_scale_ptr + row, split_scale_13)
    mul_14 = max_r1 * split_scale_13
    lt_15 = mul_14 < 65504.0
    mul_16 = min_r2 * split_scale_13
    where_17 = tl.where(lt_15, mul_16, 0.0)
    tl.store(layer_norm_smallest_ptr + row, where_17)
    mul_18 = add_9 * split_scale_13
    cast_19 = mul_18.to(tl.float16).to(tl.float32)
    tl.store(layer_norm_high_ptr + (row * 1024) + col, cast_19)
    sub_20 = mul_18 - cast_19
    tl.store(layer_norm_low_ptr + (row * 1024) + col, sub_20)


def launch_layer_norm_linear(device, x, norm_weight, norm_bias):
    layer_norm_mean = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_saved = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_high = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_low = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_scale = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_linear_kernel[(8192,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest


# Reduction of 4096 rows of 1024.
# Computes linear.
# Schedule: block_cols=1024, block_rows=4, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_up_weight_kernel(
    up_weight_ptr,
    up_weight_high_ptr,
    up_weight_low_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 4
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    up_weight_0 = tl.load(up_weight_ptr + (row * 1024) + col)
    abs_1 = tl.abs(up_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = up_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(up_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(up_weight_smallest_ptr + row, where_8)
    mul_9 = up_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(up_weight_high_ptr + (row * 1024) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(up_weight_low_ptr + (row * 1024) + col, sub_11)


def launch_prepare_up_weight(device, up_weight):
    up_weight_high = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_low = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_scale = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    up_weight_smallest = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_up_weight_kernel[(1024,)](
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest


# Matmul of 8192 x 4096 x 1024 (m, n, k), batch 1, in fp16x3.
# Computes layer_norm, linear, gelu.
# Schedule: block_k=64, block_m=128, block_n=64, chunk=512, registers=0, splits=1,
#   stages=4, swap=0, tma=1, warps=8.
@triton.jit
def layer_norm_linear_gelu_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
    up_weight_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
    up_bias_ptr,
    gelu_saved_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 64
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 4096, 64, 64)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 1024
    left_scale = tl.load(layer_norm_scale_ptr + m)
    left_smallest = tl.load(layer_norm_smallest_ptr + m)
    right_scale = tl.load(up_weight_scale_ptr + n)
    right_smallest = tl.load(up_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 131072.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            x_0 = tl.load(x_ptr + (m * 1024 + left_k))
            layer_norm_mean_1 = tl.load(layer_norm_mean_ptr + m)
            sub_2 = x_0 - layer_norm_mean_1
            layer_norm_saved_3 = tl.load(layer_norm_saved_ptr + m)
            mul_4 = sub_2 * layer_norm_saved_3
            norm_weight_5 = tl.load(norm_weight_ptr + left_k)
            mul_6 = mul_4 * norm_weight_5
            norm_bias_7 = tl.load(norm_bias_ptr + left_k)
            add_8 = mul_6 + norm_bias_7
            left = add_8
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(up_weight_ptr + (n * 1024 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    up_bias_9 = tl.load(up_bias_ptr + n)
    add_10 = product + up_bias_9
    mul_11 = add_10 * 0.5
    mul_12 = add_10 * 0.7071067811865476
    one_plus_erf_13 = ok_one_plus_erf(mul_12)
    mul_14 = mul_11 * one_plus_erf_13
    tl.store(gelu_saved_ptr + (m * 4096 + n), mul_14)


def launch_layer_norm_linear_gelu(
    device,
    x,
    layer_norm_mean,
    layer_norm_saved,
    norm_weight,
    norm_bias,
    layer_norm_high,
    layer_norm_low,
    layer_norm_scale,
    layer_norm_smallest,
    up_weight,
    up_weight_high,
    up_weight_low,
    up_weight_scale,
    up_weight_smallest,
    up_bias,
):
    gelu_saved = torch.empty_strided((8192, 4096), (4096, 1), dtype=torch.float32, device=device)
    layer_norm_linear_gelu_kernel[(4096,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
        gelu_saved,
        ok_descriptor(layer_norm_high, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(layer_norm_low, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_high, (4096, 1024), (1024, 1), (64, 64)),
        ok_descriptor(up_weight_low, (4096, 1024), (1024, 1), (64, 64)),
        num_warps=8,
        num_stages=4,
        enable_fp_fusion=False,
    )
    return gelu_saved


# Reduction of 8192 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_gelu_kernel(
    gelu_saved_ptr,
    gelu_high_ptr,
    gelu_low_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    gelu_saved_0 = tl.load(gelu_saved_ptr + (row * 4096) + col)
    abs_1 = tl.abs(gelu_saved_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = gelu_saved_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(gelu_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(gelu_smallest_ptr + row, where_8)
    mul_9 = gelu_saved_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(gelu_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(gelu_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_gelu(device, gelu_saved):
    gelu_high = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_low = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_scale = torch.empty_strided((1, 8192, 1), (8192, 1, 1), dtype=torch.float32, device=device)
    gelu_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_gelu_kernel[(8192,)](
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return gelu_high, gelu_low, gelu_scale, gelu_smallest


# Reduction of 1024 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_down_weight_kernel(
    down_weight_ptr,
    down_weight_high_ptr,
    down_weight_low_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    down_weight_0 = tl.load(down_weight_ptr + (row * 4096) + col)
    abs_1 = tl.abs(down_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = down_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(down_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(down_weight_smallest_ptr + row, where_8)
    mul_9 = down_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(down_weight_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(down_weight_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_down_weight(device, down_weight):
    down_weight_high = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_low = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_scale = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    down_weight_smallest = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_down_weight_kernel[(1024,)](
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest


# Matmul of 8192 x 1024 x 4096 (m, n, k), batch 1, in fp16x3.
# Computes linear_1, add.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def linear_add_kernel(
    gelu_saved_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
    down_weight_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
    x_ptr,
    down_bias_ptr,
    add_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 512, 64, 8)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 4096
    left_scale = tl.load(gelu_scale_ptr + m)
    left_smallest = tl.load(gelu_smallest_ptr + m)
    right_scale = tl.load(down_weight_scale_ptr + n)
    right_smallest = tl.load(down_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 262144.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            left = tl.load(gelu_saved_ptr + (m * 4096 + left_k))
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(down_weight_ptr + (n * 4096 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    x_0 = tl.load(x_ptr + (m * 1024 + n))
    down_bias_1 = tl.load(down_bias_ptr + n)
    add_2 = product + down_bias_1
    add_3 = x_0 + add_2
    tl.store(add_ptr + (m * 1024 + n), add_3)


def launch_linear_add(
    device,
    gelu_saved,
    gelu_high,
    gelu_low,
    gelu_scale,
    gelu_smallest,
    down_weight,
    down_weight_high,
    down_weight_low,
    down_weight_scale,
    down_weight_smallest,
    x,
    down_bias,
):
    add = torch.empty_strided((8192, 1024), (1024, 1), dtype=torch.float32, device=device)
    linear_add_kernel[(512,)](
        gelu_saved,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
        add,
        ok_descriptor(gelu_high, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(gelu_low, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_high, (1024, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_low, (1024, 4096), (4096, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return add


def ok_run(self, device, x, norm_weight, norm_bias, up_weight, up_bias, down_weight, down_bias):
    layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest = launch_layer_norm_linear(
        device,
        x,
        norm_weight,
        norm_bias,
    )
    up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest = launch_prepare_up_weight(
        device,
        up_weight,
    )
    gelu_saved = launch_layer_norm_linear_gelu(
        device,
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
    )
    del layer_norm_high, layer_norm_low, layer_norm_mean, layer_norm_saved, layer_norm_scale, layer_norm_smallest, up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest
    gelu_high, gelu_low, gelu_scale, gelu_smallest = launch_prepare_gelu(device, gelu_saved)
    down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest = launch_prepare_down_weight(
        device,
        down_weight,
    )
    add = launch_linear_add(
        device,
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
    )
    del down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest, gelu_high, gelu_low, gelu_saved, gelu_scale, gelu_smallest
    return add


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (8192, 1024), (1024, 1), False),
    ("norm_weight", torch.float32, (1024,), (1,), False),
    ("norm_bias", torch.float32, (1024,), (1,), False),
    ("up_weight", torch.float32, (4096, 1024), (1024, 1), False),
    ("up_bias", torch.float32, (4096,), (1,), False),
    ("down_weight", torch.float32, (1024, 4096), (4096, 1), False),
    ("down_bias", torch.float32, (1024,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (
                x,
                self.norm.weight,
                self.norm.bias,
                self.up.weight,
                self.up.bias,
                self.down.weight,
                self.down.bias,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('1fedfc439a940477004130eb34b4ee70','# Written by openkernel. First the reference, then its kernels, then `ModelNew`.
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def matches_trace(self, x):
    """Whether the arguments and attributes that the kernels have built in are unchanged."""
    try:
        return bool(
            isinstance(x, torch.Tensor)
            and type(layernorm := self.norm) is torch.nn.LayerNorm
            and not (layernorm._forward_pre_hooks or layernorm._forward_hooks)
            and isinstance(layernorm.weight, torch.Tensor)
            and isinstance(layernorm.bias, torch.Tensor)
            and layernorm.normalized_shape == (1024,)
            and type(layernorm.eps) is float and layernorm.eps == 1e-05
            and ''forward'' not in layernorm.__dict__
            and type(linear := self.up) is torch.nn.Linear
            and not (linear._forward_pre_hooks or linear._forward_hooks)
            and isinstance(linear.weight, torch.Tensor)
            and isinstance(linear.bias, torch.Tensor)
            and ''forward'' not in linear.__dict__
            and type(linear_1 := self.down) is torch.nn.Linear
            and not (linear_1._forward_pre_hooks or linear_1._forward_hooks)
            and isinstance(linear_1.weight, torch.Tensor)
            and isinstance(linear_1.bias, torch.Tensor)
            and ''forward'' not in linear_1.__dict__
            and not torch.nn.modules.module._global_forward_pre_hooks
            and not torch.nn.modules.module._global_forward_hooks
        )
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return False


import warnings

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def ok_one_plus_erf(x):
    """Within 2e-7, from a minimax polynomial for log2(erfc(|x|))."""
    size = tl.abs(x)
    power = tl.fma(size, -2.99907188e-05, 0.000331651274)
    power = tl.fma(power, size, -0.00115965388)
    power = tl.fma(power, size, -0.00125139009)
    power = tl.fma(power, size, 0.0286174957)
    power = tl.fma(power, size, -0.148623794)
    power = tl.fma(power, size, -0.918391228)
    tail = tl.exp2(tl.fma(power, size, -1.62791002) * size)
    return tl.where(x > 0, 2 - tail, tail)


@triton.jit
def ok_larger(a, b):
    return tl.maximum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_smaller(a, b):
    return tl.minimum(a, b, tl.PropagateNan.ALL)


@triton.jit
def ok_fold_extreme(x, LARGEST: tl.constexpr):
    """Each row''s largest or smallest value, or NaN if it has one."""
    if LARGEST:
        best = tl.reduce(x, -1, ok_larger, keep_dims=True)
    else:
        best = tl.reduce(x, -1, ok_smaller, keep_dims=True)
    return best


@triton.jit
def ok_moments(x, present, count):
    mean = tl.sum(tl.where(present, x, 0.0), -1, keep_dims=True) / count
    apart = tl.where(present, x - mean, 0.0)
    return tl.zeros_like(mean) + count, mean, tl.sum(apart * apart, -1, keep_dims=True)


@triton.jit
def ok_tile_of(tile, TILES_M: tl.constexpr, TILES_N: tl.constexpr):
    """Walks bands of eight rows of tiles, so that neighbours share operands in L2."""
    band = tile // (8 * TILES_N)
    height = tl.minimum(TILES_M - band * 8, 8)
    within = tile % (8 * TILES_N)
    return band * 8 + within % height, within // height


@triton.jit
def ok_split_scale(largest, EXPONENT: tl.constexpr):
    """The power of two that brings `largest` to [2^EXPONENT, 2^(EXPONENT + 1)).

    It stays within 2^-60 and 2^60, so that the product of two is exact.
    """
    exponent = 254 + EXPONENT - ((largest.to(tl.int32, bitcast=True) >> 23) & 255)
    return (tl.minimum(tl.maximum(exponent, 67), 187) << 23).to(tl.float32, bitcast=True)


@triton.jit
def ok_inverse_scale(scale):
    return ((254 << 23) - scale.to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)


@triton.jit
def ok_doubtful_lines(largest, smallest, vanished, ENOUGH: tl.constexpr):
    too_small = (largest < ENOUGH) & ((largest > 0) | vanished) & (smallest < float("inf"))
    return tl.max((too_small | (largest == float("inf"))).to(tl.int32)) > 0


@triton.jit
def ok_split_failed(product, row_smallest, column_smallest, ENOUGH: tl.constexpr):
    """Whether a tile of scaled fp16 products is less accurate than fp32 would be.

    Two fp16 halves hold 20 bits or more of a scaled value above 2^-5, and nothing of one below
    2^-24. Where an operand has a smaller value, or overflowed, every row and column of the tile
    must be finite and reach ENOUGH, which dwarfs all that can have been lost.
    """
    smallest = tl.minimum(tl.min(row_smallest), tl.min(column_smallest))
    failed = smallest < 2.0**-5
    if failed:
        size = tl.where(product == product, tl.abs(product), float("inf"))
        vanished = smallest < 2.0**-24
        rows = ok_doubtful_lines(tl.max(size, 1, keep_dims=True), row_smallest, vanished, ENOUGH)
        columns = tl.max(size, 0, keep_dims=True)
        failed = rows | ok_doubtful_lines(columns, column_smallest, vanished, ENOUGH)
    return failed


def ok_descriptor(tensor, shape, strides, block):
    if tensor.data_ptr() % 16:  # the copy engine needs an aligned start
        span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides))
        tensor = tensor.as_strided((span,), (1,)).clone()
    return TensorDescriptor(tensor, shape, strides, block)


def ok_has_strides(tensor, strides):
    actual = tensor.stride()
    return actual == strides or all(
        extent == 1 or have == want for extent, have, want in zip(tensor.shape, actual, strides)
    )


def ok_obstacle(tensors, device):
    """Why the kernels cannot run on these tensors, or None."""
    for tensor, (name, dtype, shape, strides, on_host) in zip(tensors, OK_BUILT_FOR):
        if not isinstance(tensor, torch.Tensor) or tensor.dtype != dtype or tensor.shape != shape:
            return f"{name} is not a {dtype} tensor of shape {shape}"
        if tensor.layout != torch.strided or not ok_has_strides(tensor, strides):
            return f"{name} does not have the strides {strides}"
        if tensor.is_neg():
            return f"{name} is a lazily negated view"
        if not (tensor.is_cpu if on_host else tensor.device == device):
            return f"{name} is on {tensor.device}"
        if tensor.requires_grad and torch.is_grad_enabled():
            return "the kernels compute no gradients (call it under torch.no_grad())"
    if device.type != "cuda" and not triton.knobs.runtime.interpret:
        return "the tensors are not on a GPU"
    if torch.is_autocast_enabled(device.type):
        return "autocast is on"
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    if has_tangents or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return "forward-mode gradients, torch.jit.trace and torch.func cannot see into the kernels"
    return None


def ok_warn(reason):
    warnings.warn(f"ModelNew falls back to PyTorch: {reason}", RuntimeWarning, stacklevel=2)


# Reduction of 8192 rows of 1024.
# Computes layer_norm, linear.
# Schedule: block_cols=1024, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def layer_norm_linear_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_high_ptr,
    layer_norm_low_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    x_0 = tl.load(x_ptr + (row * 1024) + col)
    count_r0, mean_r0, deviations_r0 = ok_moments(x_0, True, 1024)
    sub_1 = x_0 - mean_r0
    mul_2 = deviations_r0 * 0.0009765625
    add_3 = mul_2 + 1e-05
    rsqrt_4 = tl.rsqrt(add_3)
    mul_5 = sub_1 * rsqrt_4
    norm_weight_6 = tl.load(norm_weight_ptr + col)
    mul_7 = mul_5 * norm_weight_6
    norm_bias_8 = tl.load(norm_bias_ptr + col)
    add_9 = mul_7 + norm_bias_8
    abs_10 = tl.abs(add_9)
    max_r1 = abs_10
    max_r1 = ok_fold_extreme(max_r1, True)
    eq_11 = add_9 == 0.0
    where_12 = tl.where(eq_11, float("inf"), abs_10)
    min_r2 = where_12
    min_r2 = ok_fold_extreme(min_r2, False)
    tl.store(layer_norm_mean_ptr + row, mean_r0)
    tl.store(layer_norm_saved_ptr + row, rsqrt_4)
    split_scale_13 = ok_split_scale(max_r1, 14)
    tl.store(layer_norm_scale_ptr + row, split_scale_13)
    mul_14 = max_r1 * split_scale_13
    lt_15 = mul_14 < 65504.0
    mul_16 = min_r2 * split_scale_13
    where_17 = tl.where(lt_15, mul_16, 0.0)
    tl.store(layer_norm_smallest_ptr + row, where_17)
    mul_18 = add_9 * split_scale_13
    cast_19 = mul_18.to(tl.float16).to(tl.float32)
    tl.store(layer_norm_high_ptr + (row * 1024) + col, cast_19)
    sub_20 = mul_18 - cast_19
    tl.store(layer_norm_low_ptr + (row * 1024) + col, sub_20)


def launch_layer_norm_linear(device, x, norm_weight, norm_bias):
    layer_norm_mean = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_saved = torch.empty_strided((8192, 1), (1, 1), dtype=torch.float32, device=device)
    layer_norm_high = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_low = torch.empty_strided(
        (1, 8192, 1024),
        (8388608, 1024, 1),
        dtype=torch.float16,
        device=device,
    )
    layer_norm_scale = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    layer_norm_linear_kernel[(8192,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest


# Reduction of 4096 rows of 1024.
# Computes linear.
# Schedule: block_cols=1024, block_rows=4, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_up_weight_kernel(
    up_weight_ptr,
    up_weight_high_ptr,
    up_weight_low_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 4
    BLOCK_COLS: tl.constexpr = 1024
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    up_weight_0 = tl.load(up_weight_ptr + (row * 1024) + col)
    abs_1 = tl.abs(up_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = up_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(up_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(up_weight_smallest_ptr + row, where_8)
    mul_9 = up_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(up_weight_high_ptr + (row * 1024) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(up_weight_low_ptr + (row * 1024) + col, sub_11)


def launch_prepare_up_weight(device, up_weight):
    up_weight_high = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_low = torch.empty_strided(
        (1, 1024, 4096),
        (4194304, 1, 1024),
        dtype=torch.float16,
        device=device,
    )
    up_weight_scale = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    up_weight_smallest = torch.empty_strided(
        (1, 1, 4096),
        (4096, 4096, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_up_weight_kernel[(1024,)](
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest


# Matmul of 8192 x 4096 x 1024 (m, n, k), batch 1, in fp16x3.
# Computes layer_norm, linear, gelu.
# Schedule: block_k=64, block_m=128, block_n=128, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def layer_norm_linear_gelu_kernel(
    x_ptr,
    layer_norm_mean_ptr,
    layer_norm_saved_ptr,
    norm_weight_ptr,
    norm_bias_ptr,
    layer_norm_scale_ptr,
    layer_norm_smallest_ptr,
    up_weight_ptr,
    up_weight_scale_ptr,
    up_weight_smallest_ptr,
    up_bias_ptr,
    gelu_saved_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 128
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 2048, 64, 32)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 1024
    left_scale = tl.load(layer_norm_scale_ptr + m)
    left_smallest = tl.load(layer_norm_smallest_ptr + m)
    right_scale = tl.load(up_weight_scale_ptr + n)
    right_smallest = tl.load(up_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 131072.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            x_0 = tl.load(x_ptr + (m * 1024 + left_k))
            layer_norm_mean_1 = tl.load(layer_norm_mean_ptr + m)
            sub_2 = x_0 - layer_norm_mean_1
            layer_norm_saved_3 = tl.load(layer_norm_saved_ptr + m)
            mul_4 = sub_2 * layer_norm_saved_3
            norm_weight_5 = tl.load(norm_weight_ptr + left_k)
            mul_6 = mul_4 * norm_weight_5
            norm_bias_7 = tl.load(norm_bias_ptr + left_k)
            add_8 = mul_6 + norm_bias_7
            left = add_8
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(up_weight_ptr + (n * 1024 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    up_bias_9 = tl.load(up_bias_ptr + n)
    add_10 = product + up_bias_9
    mul_11 = add_10 * 0.5
    mul_12 = add_10 * 0.7071067811865476
    one_plus_erf_13 = ok_one_plus_erf(mul_12)
    mul_14 = mul_11 * one_plus_erf_13
    tl.store(gelu_saved_ptr + (m * 4096 + n), mul_14)


def launch_layer_norm_linear_gelu(
    device,
    x,
    layer_norm_mean,
    layer_norm_saved,
    norm_weight,
    norm_bias,
    layer_norm_high,
    layer_norm_low,
    layer_norm_scale,
    layer_norm_smallest,
    up_weight,
    up_weight_high,
    up_weight_low,
    up_weight_scale,
    up_weight_smallest,
    up_bias,
):
    gelu_saved = torch.empty_strided((8192, 4096), (4096, 1), dtype=torch.float32, device=device)
    layer_norm_linear_gelu_kernel[(2048,)](
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
        gelu_saved,
        ok_descriptor(layer_norm_high, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(layer_norm_low, (8192, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_high, (4096, 1024), (1024, 1), (128, 64)),
        ok_descriptor(up_weight_low, (4096, 1024), (1024, 1), (128, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return gelu_saved


# Reduction of 8192 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_gelu_kernel(
    gelu_saved_ptr,
    gelu_high_ptr,
    gelu_low_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    gelu_saved_0 = tl.load(gelu_saved_ptr + (row * 4096) + col)
    abs_1 = tl.abs(gelu_saved_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = gelu_saved_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(gelu_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(gelu_smallest_ptr + row, where_8)
    mul_9 = gelu_saved_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(gelu_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(gelu_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_gelu(device, gelu_saved):
    gelu_high = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_low = torch.empty_strided(
        (1, 8192, 4096),
        (33554432, 4096, 1),
        dtype=torch.float16,
        device=device,
    )
    gelu_scale = torch.empty_strided((1, 8192, 1), (8192, 1, 1), dtype=torch.float32, device=device)
    gelu_smallest = torch.empty_strided(
        (1, 8192, 1),
        (8192, 1, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_gelu_kernel[(8192,)](
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return gelu_high, gelu_low, gelu_scale, gelu_smallest


# Reduction of 1024 rows of 4096.
# Computes linear_1.
# Schedule: block_cols=4096, block_rows=1, meet=0, registers=0, splits=1, spread=0,
#   strip=1, unroll=1, warps=4.
@triton.jit
def prepare_down_weight_kernel(
    down_weight_ptr,
    down_weight_high_ptr,
    down_weight_low_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
):
    BLOCK_ROWS: tl.constexpr = 1
    BLOCK_COLS: tl.constexpr = 4096
    row = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    col = tl.arange(0, BLOCK_COLS)[None, :]
    down_weight_0 = tl.load(down_weight_ptr + (row * 4096) + col)
    abs_1 = tl.abs(down_weight_0)
    max_r0 = abs_1
    max_r0 = ok_fold_extreme(max_r0, True)
    eq_2 = down_weight_0 == 0.0
    where_3 = tl.where(eq_2, float("inf"), abs_1)
    min_r1 = where_3
    min_r1 = ok_fold_extreme(min_r1, False)
    split_scale_4 = ok_split_scale(max_r0, 14)
    tl.store(down_weight_scale_ptr + row, split_scale_4)
    mul_5 = max_r0 * split_scale_4
    lt_6 = mul_5 < 65504.0
    mul_7 = min_r1 * split_scale_4
    where_8 = tl.where(lt_6, mul_7, 0.0)
    tl.store(down_weight_smallest_ptr + row, where_8)
    mul_9 = down_weight_0 * split_scale_4
    cast_10 = mul_9.to(tl.float16).to(tl.float32)
    tl.store(down_weight_high_ptr + (row * 4096) + col, cast_10)
    sub_11 = mul_9 - cast_10
    tl.store(down_weight_low_ptr + (row * 4096) + col, sub_11)


def launch_prepare_down_weight(device, down_weight):
    down_weight_high = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_low = torch.empty_strided(
        (1, 4096, 1024),
        (4194304, 1, 4096),
        dtype=torch.float16,
        device=device,
    )
    down_weight_scale = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    down_weight_smallest = torch.empty_strided(
        (1, 1, 1024),
        (1024, 1024, 1),
        dtype=torch.float32,
        device=device,
    )
    prepare_down_weight_kernel[(1024,)](
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        num_warps=4,
        enable_fp_fusion=False,
    )
    return down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest


# Matmul of 8192 x 1024 x 4096 (m, n, k), batch 1, in fp16x3.
# Computes linear_1, add.
# Schedule: block_k=64, block_m=128, block_n=64, chunk=512, registers=0, splits=1,
#   stages=3, swap=0, tma=1, warps=8.
@triton.jit
def linear_add_kernel(
    gelu_saved_ptr,
    gelu_scale_ptr,
    gelu_smallest_ptr,
    down_weight_ptr,
    down_weight_scale_ptr,
    down_weight_smallest_ptr,
    x_ptr,
    down_bias_ptr,
    add_ptr,
    left_high_tiles,
    left_low_tiles,
    right_high_tiles,
    right_low_tiles,
):
    BLOCK_M: tl.constexpr = 128
    BLOCK_N: tl.constexpr = 64
    BLOCK_K: tl.constexpr = 64
    program = tl.program_id(0)
    tile_m, tile_n = ok_tile_of(program % 1024, 64, 16)
    m = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    n = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    k_begin: tl.constexpr = 0
    k_end: tl.constexpr = 4096
    left_scale = tl.load(gelu_scale_ptr + m)
    left_smallest = tl.load(gelu_smallest_ptr + m)
    right_scale = tl.load(down_weight_scale_ptr + n)
    right_smallest = tl.load(down_weight_smallest_ptr + n)
    product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # Tensor cores truncate their running sum, so it is emptied after every chunk.
    for chunk in tl.range(k_begin, k_end, 512):
        chunk_sum = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for within in range(0, 512, BLOCK_K):
            k = chunk + within
            left_high = left_high_tiles.load([tile_m * BLOCK_M, k])
            left_low = left_low_tiles.load([tile_m * BLOCK_M, k])
            right_high = right_high_tiles.load([tile_n * BLOCK_N, k]).T
            right_low = right_low_tiles.load([tile_n * BLOCK_N, k]).T
            chunk_sum = tl.dot(left_low, right_high, chunk_sum)
            chunk_sum = tl.dot(left_high, right_low, chunk_sum)
            chunk_sum = tl.dot(left_high, right_high, chunk_sum)
        product += chunk_sum
    failed = ok_split_failed(product, left_smallest, right_smallest, 262144.0)
    product *= ok_inverse_scale(left_scale) * ok_inverse_scale(right_scale)
    if failed:  # infinities, or values too far apart for fp16: use fp32''s range
        product = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for k in tl.range(k_begin, k_end, 16, num_stages=1):
            left_k = k + tl.arange(0, 16)[None, :]
            left = tl.load(gelu_saved_ptr + (m * 4096 + left_k))
            right_k = k + tl.arange(0, 16)[:, None]
            right = tl.load(down_weight_ptr + (n * 4096 + right_k))
            product = tl.dot(left, right, product, input_precision="tf32x3")
    x_0 = tl.load(x_ptr + (m * 1024 + n))
    down_bias_1 = tl.load(down_bias_ptr + n)
    add_2 = product + down_bias_1
    add_3 = x_0 + add_2
    tl.store(add_ptr + (m * 1024 + n), add_3)


def launch_linear_add(
    device,
    gelu_saved,
    gelu_high,
    gelu_low,
    gelu_scale,
    gelu_smallest,
    down_weight,
    down_weight_high,
    down_weight_low,
    down_weight_scale,
    down_weight_smallest,
    x,
    down_bias,
):
    add = torch.empty_strided((8192, 1024), (1024, 1), dtype=torch.float32, device=device)
    linear_add_kernel[(1024,)](
        gelu_saved,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
        add,
        ok_descriptor(gelu_high, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(gelu_low, (8192, 4096), (4096, 1), (128, 64)),
        ok_descriptor(down_weight_high, (1024, 4096), (4096, 1), (64, 64)),
        ok_descriptor(down_weight_low, (1024, 4096), (4096, 1), (64, 64)),
        num_warps=8,
        num_stages=3,
        enable_fp_fusion=False,
    )
    return add


def ok_run(self, device, x, norm_weight, norm_bias, up_weight, up_bias, down_weight, down_bias):
    layer_norm_mean, layer_norm_saved, layer_norm_high, layer_norm_low, layer_norm_scale, layer_norm_smallest = launch_layer_norm_linear(
        device,
        x,
        norm_weight,
        norm_bias,
    )
    up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest = launch_prepare_up_weight(
        device,
        up_weight,
    )
    gelu_saved = launch_layer_norm_linear_gelu(
        device,
        x,
        layer_norm_mean,
        layer_norm_saved,
        norm_weight,
        norm_bias,
        layer_norm_high,
        layer_norm_low,
        layer_norm_scale,
        layer_norm_smallest,
        up_weight,
        up_weight_high,
        up_weight_low,
        up_weight_scale,
        up_weight_smallest,
        up_bias,
    )
    del layer_norm_high, layer_norm_low, layer_norm_mean, layer_norm_saved, layer_norm_scale, layer_norm_smallest, up_weight_high, up_weight_low, up_weight_scale, up_weight_smallest
    gelu_high, gelu_low, gelu_scale, gelu_smallest = launch_prepare_gelu(device, gelu_saved)
    down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest = launch_prepare_down_weight(
        device,
        down_weight,
    )
    add = launch_linear_add(
        device,
        gelu_saved,
        gelu_high,
        gelu_low,
        gelu_scale,
        gelu_smallest,
        down_weight,
        down_weight_high,
        down_weight_low,
        down_weight_scale,
        down_weight_smallest,
        x,
        down_bias,
    )
    del down_weight_high, down_weight_low, down_weight_scale, down_weight_smallest, gelu_high, gelu_low, gelu_saved, gelu_scale, gelu_smallest
    return add


# What the kernels were built for: name, dtype, shape, strides, whether on the CPU.
OK_BUILT_FOR = (
    ("x", torch.float32, (8192, 1024), (1024, 1), False),
    ("norm_weight", torch.float32, (1024,), (1,), False),
    ("norm_bias", torch.float32, (1024,), (1,), False),
    ("up_weight", torch.float32, (4096, 1024), (1024, 1), False),
    ("up_bias", torch.float32, (4096,), (1,), False),
    ("down_weight", torch.float32, (1024, 4096), (4096, 1), False),
    ("down_bias", torch.float32, (1024,), (1,), False),
)


class ModelNew(Model):
    """`Model`, run by the kernels above whenever a call is one they were built for."""

    def forward(self, x):
        ok_reason = "its mode, settings or arguments differ from those it was built for"
        if matches_trace(self, x):
            ok_tensors = (
                x,
                self.norm.weight,
                self.norm.bias,
                self.up.weight,
                self.up.bias,
                self.down.weight,
                self.down.bias,
            )
            ok_device = getattr(ok_tensors[0], "device", None)
            ok_reason = ok_obstacle(ok_tensors, ok_device)
            if ok_reason is None:
                with torch.cuda.device(ok_device.index if ok_device.type == "cuda" else -1):
                    return ok_run(self, ok_device, *ok_tensors)
        ok_warn(ok_reason)
        return super().forward(x)
');
INSERT INTO "sources" VALUES('','');
CREATE TABLE steering(
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, kind TEXT NOT NULL,
    text TEXT NOT NULL);
CREATE TABLE tuning_cache(key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE INDEX events_by_run ON events(run);
CREATE UNIQUE INDEX experiments_by_run ON experiments(run, number);
CREATE INDEX model_calls_by_run ON model_calls(run);
CREATE INDEX skills_by_subject ON skills(subject, updated_at);
COMMIT;
PRAGMA user_version = 2;
