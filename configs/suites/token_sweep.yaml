description: One model, with tokens doubling for as long as a case fits the card and the model's context.
models: [llama3_8b]
tokens: 1024..context:doubling
